"""The only way from a sandbox to a model. It holds the keys, the budgets and the record."""
