"""Resumable uploads of container images."""
