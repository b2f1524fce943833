"""Drive agents through waves, chains and reviews."""
