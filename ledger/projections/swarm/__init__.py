"""What a panel, a jury or a fanout shows."""
