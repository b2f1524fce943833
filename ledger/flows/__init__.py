"""Drive agents through a run, as the core directs. The verbs `run`, `chain` and `review` are here."""
