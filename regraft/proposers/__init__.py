"""What makes a child from its parent, and the evidence that it is given."""
