"""What a review shows."""
