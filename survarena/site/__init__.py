"""What runs at a hospital that validates a challenge's entries."""
