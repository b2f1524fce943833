import pytest

from tests.support.tables import with_tables


@pytest.fixture
def project(project):
    return with_tables(project)
