"""Imaging studies: a patient's CT with the mask of the tumour."""
