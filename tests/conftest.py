import inspect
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

TOOLS = {"browser", "node", "node_process", "program", "ppi", "llama", "sshd"}
"""The fixtures and functions of tests/support that lead to something which pip does not install."""
LONG = (
    "test_wheel.py",
    "test_docs.py",
    "agents/test_real_*",
    "agents/test_runner.py",
    "agents/test_endings.py",
    "assistants/test_in_real_programs.py",
    "calibration/test_erasing_people.py",
    "faults/*",
    "flows/test_real_programs.py",
    "flows/test_review_*",
    "flows/test_failures.py",
    "flows/test_forgeries.py",
    "flows/test_isolate.py",
    "flows/test_large_run.py",
    "flows/test_notebook.py",
    "flows/test_resume.py",
    "replay/test_format_2.py",
    "results/test_report_at_length.py",
    "verify/test_commits.py",
)
"""Files whose tests start many processes, or kill them."""


def _names_in(code):
    return {*code.co_names}.union(*(_names_in(inner) for inner in code.co_consts if inspect.iscode(inner)))


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """`make test` leaves out what is marked here, and `make test-slow` runs it."""
    for item in items:
        uses = {*item.fixturenames, *_names_in(inspect.unwrap(item.function).__code__)}
        if uses & TOOLS or any(map(item.path.match, (f"tests/{name}" for name in LONG))):
            item.add_marker("slow")


@pytest.fixture(autouse=True)
def _nobody_in_particular(monkeypatch, tmp_path_factory):
    """Whoever runs the tests, and from within whatever assistant, the commands see the same surroundings."""
    for name in list(os.environ):
        if name.startswith(("SWARM_", "CLAUDE", "CODEX_", "PI_", "CURSOR_", "GEMINI_", "FACTORY_")):
            monkeypatch.delenv(name)
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path_factory.getbasetemp() / "state"))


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
