"""State and a command to events or a refusal. Pure: time, randomness, the actor and files come in as values."""
