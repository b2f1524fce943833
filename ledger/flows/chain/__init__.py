"""Drive a chain."""
