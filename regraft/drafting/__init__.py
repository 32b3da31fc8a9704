"""Turn a sentence into a benchmark, and test it before a search relies on it."""
