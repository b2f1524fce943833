"""Encoding, JavaScript's numbers, escaping, figures and secrets. Nothing here knows what a run is."""
