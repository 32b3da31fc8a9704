entry: triage:triage
requirements: requirements.txt
models: [anthropic/claude-haiku-4-5]
protected: [tests, directory.py]
check: python -m pytest -q
allow_hosts:
  task:
    - host: localhost:8731
      headers:
        Authorization: Bearer $REGRAFT_SECRET_DIRECTORY
