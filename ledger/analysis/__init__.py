"""Every estimate and test, over one table of answers. Nothing here reads a file, or words a result."""
