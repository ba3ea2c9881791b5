"""The shipped specs and lexicons."""
