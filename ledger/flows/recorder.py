"""Moved."""

from ledger.flows.driver import Recorder as Recorder
