"""Agents that are a model behind an HTTP server. They have no tools, and no process is started."""
