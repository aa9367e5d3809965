"""Large values on several nodes, kept in S3 or in the home: `pytest tests/runtime/values_elsewhere.py`."""

from tests.blobs.conftest import lake  # noqa: F401
from tests.runtime.test_values import cross_nodes


def test_in_s3(lake, tmp_path, monkeypatch):  # noqa: F811
    monkeypatch.setenv("RAYFLOW_STORAGE_URL", "s3://lake/flows")
    cross_nodes(tmp_path, monkeypatch, lambda: len(lake("flows/values/")), "reader")


def test_in_a_home_that_only_the_head_reaches(home, tmp_path, monkeypatch):
    cross_nodes(tmp_path, monkeypatch, lambda: len(list((home / "values").iterdir())), "reader")
