"""Reading the files that a new run is made of."""
