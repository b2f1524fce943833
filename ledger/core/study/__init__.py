"""A study: one design and one approval over ordinary runs, its cells, which share their cards."""
