"""`python -m ledger` is `swarm`."""

from importlib import import_module

raise SystemExit(import_module("ledger.cli.start").start())
