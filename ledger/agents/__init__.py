"""Start one agent, and read its reply and its bill."""
