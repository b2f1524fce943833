import os

import pytest
from hypothesis import HealthCheck, settings

from tests.support import programs
from tests.support.mock_model import MockModel
from tests.support.project import Project

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def _nobody_in_particular(monkeypatch):
    """Whoever runs the tests, and from within whatever assistant, the commands see the same surroundings."""
    for name in list(os.environ):
        if name.startswith(("SWARM_", "CLAUDE", "CODEX_", "PI_", "CURSOR_", "GEMINI_", "FACTORY_")):
            monkeypatch.delenv(name)


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path / "project")


@pytest.fixture
def model():
    with MockModel() as served:
        yield served


@pytest.fixture
def env(tmp_path, model):
    return programs.environment(tmp_path / "home", model.url)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    if report.skipped and os.environ.get("CI"):
        report.outcome, report.longrepr = "failed", f"No test may skip in CI: {report.longrepr[2]}"
    return report
