"""Finding an issue's criteria and rules in its Markdown."""

from ledger.contracts.issue import parse_issue

METHODS = {1: parse_issue}
LATEST = 1
