"""How fast the installed command is. Run `python -m benchmarks` from the repository."""
