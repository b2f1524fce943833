"""State to bytes: every file and report that a user sees. Pure."""
