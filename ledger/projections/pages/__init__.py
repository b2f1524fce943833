"""The HTML report: its templates, and the code that only they need."""
