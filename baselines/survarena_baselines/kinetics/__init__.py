"""Tumour growth and shrinkage as nonlinear mixed-effects models (Atsou et al. 2024)."""
