"""The tables, figures and methods paragraph of a challenge's paper."""
