system_prompt: Solve the task that you are given. Reply with the answer only.
few_shot_examples: []
temperature: 0.0
tools: []
planner: react
max_steps: 10
memory: scratchpad
memory_size: 3
