"""Old names, until their importers have moved."""

from ledger.analysis.estimates import Estimate, estimate, reported

Figure, summary, figure = Estimate, estimate, reported
