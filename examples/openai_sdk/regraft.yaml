entry: assistant:answer
requirements: [openai]
models: [openai/gpt-4o-mini]
