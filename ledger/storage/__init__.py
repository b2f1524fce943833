"""All of the bookkeeping's input and output: the ledger, and the project's files."""
