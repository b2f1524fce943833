"""One function per verb: load, decide, append, project, and return a struct."""
