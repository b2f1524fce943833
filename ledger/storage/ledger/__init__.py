"""A run's ledger and the project's register: finding, opening, creating and adding to them."""
