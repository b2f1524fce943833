"""Drive a review, and hand on what it approved."""
