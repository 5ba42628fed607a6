"""Hospitals that validate entries on their own patients."""
