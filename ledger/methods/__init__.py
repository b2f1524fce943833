"""What replay must repeat exactly. A method never changes: a better one stands beside it, under the next number."""
