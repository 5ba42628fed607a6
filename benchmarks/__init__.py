"""Measurements on simulated data. Each module exits non-zero if it misses a target."""
