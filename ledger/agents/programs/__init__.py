"""Agents that are programs: one fresh process for each request."""
