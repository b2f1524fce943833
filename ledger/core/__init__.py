"""All the rules. Pure: time, randomness, the actor and files come in as values."""
