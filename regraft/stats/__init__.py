"""From results to means, intervals and sequential decisions."""
