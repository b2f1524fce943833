"""The ledger's schema, as numbered SQL files. The highest number is the format version."""
