"""Challenges: creation, phases, and the files that teams download."""
