import os

import pytest

from ledger.core import pacing
from tests.support.mock_endpoint import MockEndpoint
from tests.support.project import PANEL


@pytest.fixture(autouse=True)
def server(monkeypatch, tmp_path):
    """Both agents' default addresses lead here, and no key, proxy or certificate of the machine's is seen."""
    for name in list(os.environ):
        if name.upper().endswith(("_PROXY", "_CA_BUNDLE", "_API_KEY")) or name.startswith(
            ("OPENAI", "ANTHROPIC", "SSL_")
        ):
            monkeypatch.delenv(name)
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))
    monkeypatch.setattr(pacing, "PAUSES", (0.01,) * len(pacing.PAUSES))
    with MockEndpoint() as served:
        monkeypatch.setenv("OPENAI_BASE_URL", served.url)
        monkeypatch.setenv("ANTHROPIC_BASE_URL", served.origin)
        yield served


@pytest.fixture(params=["openai", "anthropic"])
def each(request):
    return request.param


@pytest.fixture
def panel(project):
    """Run a panel, and give its JSON whatever the exit code. The price is given unless the test names a model."""

    def panel(options="", n=3, agent="openai"):
        model = "" if "--model" in options else "--model m" + " --price 1,10" * ("--price" not in options)
        return project.swarm(f"run {PANEL} --n {n} --seed 7 --agent {agent} {model} {options} --json").json

    return panel
