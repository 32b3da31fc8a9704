"""From what the user says to a frozen RunSpec, or to all that is wrong with it."""
