# Evolve what Codex is told, against terminal tasks with tests:
#   regraft run --repo examples/coding_skill --domain terminal --budget 10
command: python run_codex.py
requirements: [openai-codex-cli-bin==0.169.0]
editable: [AGENTS.md, skills]
