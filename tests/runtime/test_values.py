"""Large values and the cache, on real Ray. `values_elsewhere.py` has the slower cases."""

import contextlib
import os
import shutil
import signal
from datetime import UTC, datetime, timedelta
from pathlib import Path

import numpy as np
import pytest
import time_machine

import rayflow
from rayflow.client import database
from rayflow.client.session import current_session
from tests.clusters import ray_cluster
from tests.instances import REPOSITORY, json_of, notes, submit

ITEMS = 5_000_000
TOTAL = ITEMS * (ITEMS - 1) // 2
TOP = f"""
import numpy as np
ITEMS = {ITEMS}
def mapped_file(array):
    for line in Path("/proc/self/maps").read_text().splitlines():
        start, end = (int(one, 16) for one in line.split()[0].split("-"))
        if start <= array.ctypes.data < end:
            return line.split()[-1]
"""
SHARED = """
@task
def make():
    return {"array": np.arange(ITEMS)}
@task
def read(made, change):
    made["array"][0] += change
    return int(made["array"].sum()) - change, mapped_file(made["array"])
read.partial(made=make()).expand(change=[1, 2, 3])
"""
ACROSS = """
@task(resources={"maker": 0.1})
def make():
    return np.arange(ITEMS)
@task(resources={READER: 0.1})
def read(array, number):
    assert not any("postgresql" in value for value in os.environ.values())
    return int(array.sum()), mapped_file(array)
@task
def pause(name):
    note(name)
    wait_for(f"after_{name}")
made = make()
near = read.override(task_id="near").partial(array=made).expand(number=[1, 2])
made >> pause("made") >> near >> pause("read") >> read(made, 3)
"""


def clean_next_week(session):
    with time_machine.travel(datetime.now(UTC) + timedelta(days=7)):
        return database.clean(session, datetime.now(UTC)).get("large_value", 0)


def test_readers_map_the_one_durable_file(instance, tmp_path):
    run = submit(tmp_path, SHARED, TOP).wait(60)
    file = instance / "values" / run.tasks[0].stored_value.blob
    assert run.result("read") == [(TOTAL, str(file))] * 3
    assert np.array_equal(run.result("make")["array"], np.arange(ITEMS))
    shown = json_of("tasks", "states-for-dag-run", run.dag_id, run.run_id)[0]["return_value"]
    assert shown == {"array": f"<ndarray of shape ({ITEMS},)>"}


def test_the_example_picks_a_model_and_its_second_run_takes_the_shards_from_the_cache(instance):
    dag = rayflow.load(REPOSITORY / "dags" / "pick_a_model.py")["pick_a_model"]
    first, second = (rayflow.submit(dag, conf={"seed": 3}).wait(90) for _ in range(2))
    best = second.result("pick")
    assert best["penalty"] <= 100 and best["error"] == pytest.approx(0.5, abs=0.02)
    assert best["weights"] == pytest.approx(np.random.default_rng(3).normal(size=16), abs=0.02)
    hits = [[task.task_id for task in run.tasks if "cache hit" in task.cause] for run in (first, second)]
    assert (hits[0], sorted(hits[1])) == ([], ["hold_out", *["make_shard"] * 4])


def cross_nodes(folder, monkeypatch, count, reader, out_of_reach=contextlib.nullcontext):
    """A value crosses nodes, outlives its maker, and is cleaned. `count` gives the durable copies."""
    with ray_cluster(resources={"head": 1}) as cluster:
        maker = cluster.add_node(resources={"maker": 1})
        if reader != "head":
            cluster.add_node(resources={reader: 1})
        for name, value in cluster.variables.items():
            monkeypatch.setenv(name, value)
        run = submit(folder, ACROSS, f"{TOP}READER = {reader!r}")
        with contextlib.closing(run.session):
            notes(folder / "made")
            assert count() == 1
            with out_of_reach():
                (folder / "after_made").touch()
                notes(folder / "read")
            [(total, copy)] = set(run.result("near"))
            assert total == TOTAL

            os.kill(maker["raylet"], signal.SIGKILL)
            shutil.rmtree(Path(copy).parent.with_name(f"values-{maker['raylet']}"))
            Path(copy).unlink()
            (folder / "after_read").touch()
            assert run.wait(90).result("read") == (TOTAL, copy)
            assert run.result("make").sum() == TOTAL

            assert (clean_next_week(run.session), count()) == (0, 1)
            # Each DAG keeps its last run.
            submit(folder, "pass").wait(60)
            assert (clean_next_week(run.session), count()) == (1, 0)


def test_with_no_storage_url_it_comes_from_its_makers_node_or_else_from_postgres(
    postgres, tmp_path, monkeypatch
):
    monkeypatch.setenv("RAYFLOW_DATABASE_URL", postgres.create_database("crossing"))

    @contextlib.contextmanager
    def out_of_reach():
        postgres.execute("ALTER TABLE value_chunk RENAME TO hidden", "crossing")
        yield
        postgres.execute("ALTER TABLE hidden RENAME TO value_chunk", "crossing")

    def count():
        return len(current_session()[0].store.blobs.own.stored_before(datetime.now(UTC)))

    cross_nodes(tmp_path, monkeypatch, count, "head", out_of_reach)
