"""Comparing learners and feature sets by nested cross-validation on a training split."""
