"""Who gives a command, and when."""
