"""Airflow 3 is slow to start, so its scheduler is used only by `pytest tests/moving --both-airflows`."""

import dataclasses
import functools
import shutil

import pytest

from tests import airflows
from tests.cli.conftest import cli  # noqa: F401
from tests.moving import installations


def pytest_addoption(parser):
    parser.addoption("--both-airflows", action="store_true", help="move from Airflow 3's scheduler too")


def pytest_generate_tests(metafunc):
    if "major" in metafunc.fixturenames and not metafunc.definition.get_closest_marker("parametrize"):
        majors = airflows.VERSIONS if metafunc.config.getoption("--both-airflows", False) else ["2"]
        metafunc.parametrize("major", majors, ids="airflow{}".format)


@pytest.fixture(scope="session")
def _used(tmp_path_factory, postgres):
    @functools.cache
    def make(major):
        airflows.package(major)  # Skips the test if it is missing.
        url = postgres.create_database(f"used_airflow_{major}")
        airflow = installations.install(major, tmp_path_factory.mktemp("used"), url)
        installations.use(airflow)
        return airflow

    return make


@pytest.fixture
def airflow(major, _used, tmp_path, postgres, monkeypatch):
    """A copy of its own, on Postgres, which has run `shop.py` and is stopped."""
    used, home = _used(major), tmp_path / "airflow"
    shutil.copytree(used.home, home, ignore=shutil.ignore_patterns("logs"))
    postgres.execute(f'CREATE DATABASE "{tmp_path.name}" TEMPLATE used_airflow_{major}')
    copy = dataclasses.replace(used, home=home, url=postgres.url(tmp_path.name))
    copy.configure()
    monkeypatch.setenv("LEDGER", str(copy.ledger))
    monkeypatch.delenv("AIRFLOW_HOME", raising=False)
    return copy
