"""The HTML report, with its style and its script."""
