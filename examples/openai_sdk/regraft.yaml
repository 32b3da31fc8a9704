entry: assistant:answer
requirements: [openai]
models: [openai/gpt-6-luna]
