"""The slower cases of large values and state: `pytest tests/runtime/values_elsewhere.py`."""

import os
import subprocess
import sys

from tests.blobs.conftest import lake  # noqa: F401
from tests.instances import PRELUDE, command, notes, standalone
from tests.runtime.test_cluster import cluster  # noqa: F401
from tests.runtime.test_values import cross_nodes

SUBMITTER = """
import numpy, rayflow
with rayflow.DAG("far") as dag:
    rayflow.task(lambda: numpy.ones(3_000_000), task_id="make")()
print(rayflow.submit(dag).wait(90).result("make").sum())
"""

WATCHED = """
import asyncio
from airflow.sdk import Asset, AssetWatcher
from airflow.triggers.base import BaseEventTrigger, TriggerEvent
class Marking(BaseEventTrigger):
    def serialize(self):
        return f"{__name__}.Marking", {}
    async def run(self):
        if not await self.asset_state_store.aget("mark"):
            await self.asset_state_store.aset("mark", 41)
            yield TriggerEvent("marked")
        await asyncio.Event().wait()
inbox = Asset("inbox", watchers=[AssetWatcher("marks", Marking())])
with DAG("reader", schedule=[inbox], is_paused_upon_creation=False):
    @task(inlets=[inbox])
    def read(asset_state_store=None):
        note("seen", asset_state_store.get("mark"))
    read()
"""


def test_in_s3(lake, postgres, tmp_path, monkeypatch):  # noqa: F811
    monkeypatch.setenv("RAYFLOW_DATABASE_URL", postgres.create_database())
    monkeypatch.setenv("RAYFLOW_STORAGE_URL", "s3://lake/flows")
    cross_nodes(tmp_path, monkeypatch, lambda: len(lake("flows/values/")), "reader")


def test_in_a_home_that_only_the_head_reaches(home, tmp_path, monkeypatch):
    cross_nodes(tmp_path, monkeypatch, lambda: len(list((home / "values").iterdir())), "reader")


def test_a_program_with_no_way_to_the_database_gets_a_large_result(cluster, tmp_path):  # noqa: F811
    assert command("start").returncode == 0
    variables = {name: value for name, value in os.environ.items() if not name.startswith("RAYFLOW_")}
    variables["RAYFLOW_HOME"] = str(tmp_path)
    assert (
        subprocess.check_output([sys.executable, "-c", SUBMITTER], env=variables).split()[-1] == b"3000000.0"
    )


def test_a_watcher_and_a_task_share_an_assets_state(tmp_path):
    (folder := tmp_path / "dags").mkdir()
    (folder / "watched.py").write_text(f"{PRELUDE}HERE = Path({str(tmp_path)!r}){WATCHED}")
    with standalone(folder):
        assert notes(tmp_path / "seen") == ["41"]
