"""The rules of panels, juries and fanouts."""
