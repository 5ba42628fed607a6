"""What passes between a challenge and a site that validates its entries."""
