"""How a piece of work is run: its clock, its random seed, and several at once."""
