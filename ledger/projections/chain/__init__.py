"""What a chain shows."""
