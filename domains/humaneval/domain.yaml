goal: Complete the Python function. Reply with its code.
source: humaneval
scorer: humaneval
