"""How a domain's rows are sampled: by racing over tasks, or by repeating one job with new seeds."""
