"""A run at work: its life, a generation's steps, and what its budgets can still pay for."""
