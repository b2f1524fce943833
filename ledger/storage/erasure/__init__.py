"""Carrying out a redaction, and searching for what is left."""
