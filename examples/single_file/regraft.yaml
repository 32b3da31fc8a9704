command: python agent.py
editable: [agent.py]
