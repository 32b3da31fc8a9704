"""The search's decisions: parents, racing, the winner and the verdict."""
