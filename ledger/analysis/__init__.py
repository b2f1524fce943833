"""Every estimate and test. Pure, over answers and never over a run."""
