"""Drive a panel, a jury or a fanout."""
