"""Submissions, from upload to withdrawal."""
