"""The user's own coding tool, run unattended to edit, to review and to draft."""
