# Every setting of config.yaml, with its default and its limits. The runner reads this file too.
system_prompt: {default: ""}
few_shot_examples: {default: []}  # Each has an input and an output.
temperature: {default: 0.0, range: [0, 2]}
tools: {default: []}  # "all", or names from agent/tools/
planner: {default: react, choices: [react, plan_execute]}
max_steps: {default: 10}  # tool calls for react, steps of the plan for plan_execute
memory: {default: scratchpad, choices: [scratchpad, retrieval_tfidf]}
memory_size: {default: 3}  # rows that retrieval_tfidf recalls
