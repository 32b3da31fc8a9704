"""Questions that no single verdict answers: how runs compare, and what a run's gain is owed to."""
