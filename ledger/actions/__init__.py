"""One public verb per file: open the run, ask the core, record, and return a struct."""
