"""The files that say what a run is."""
