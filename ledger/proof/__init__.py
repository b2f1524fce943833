"""Replay: decide every event again from the ones before it, and name the first that disagrees. Pure."""
