"""Printed text to the answer in it. Wrapping is forgiven; content is never changed. Pure, and linear in the text."""
