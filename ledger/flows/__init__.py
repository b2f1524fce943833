"""Drive agents through a run, as the core directs."""
