"""Models of a table of features."""
