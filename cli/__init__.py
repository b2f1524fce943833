"""The `swarm` command: options in, text out. No rule lives here."""
