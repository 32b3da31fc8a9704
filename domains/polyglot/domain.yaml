goal: Solve the programming exercise by editing its files, with the bash tool.
source: polyglot
