"""Plan a run that is judged by `eval` commands, and try them before its search begins."""
