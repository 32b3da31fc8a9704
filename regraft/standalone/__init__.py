"""One edit or one evaluation outside a run: run_meta_agent.py and run_eval.py."""
