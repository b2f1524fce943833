"""Encoding, JavaScript's numbers, escaping and figures. Nothing here knows what a run is."""
