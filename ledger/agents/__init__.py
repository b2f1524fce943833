"""Put a request to an agent, and read its reply and its bill."""
