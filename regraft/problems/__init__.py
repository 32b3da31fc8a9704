"""Built-in problems. A run gets one of the `programs` to edit, and the `grader`, protected."""
