"""Moved."""

from ledger.agents.programs.processes import ProcessRunner as ProcessRunner
from ledger.agents.programs.processes import dotenv_secrets as dotenv_secrets
from ledger.agents.programs.processes import require_no_credential as require_no_credential
