"""Challenge files, the tables that they name, splits, checks and prediction files."""
