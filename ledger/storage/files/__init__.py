"""Reading and writing files safely, a run's files, and reports and exports."""
