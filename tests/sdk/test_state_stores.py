from datetime import UTC, datetime, timedelta

import pytest

from rayflow import DAG, Asset, BaseOperator, task
from rayflow.client import database
from rayflow.client.trials import Trial
from rayflow.sdk.operators.resumable import ResumableJobMixin
from rayflow.sdk.state_stores import NEVER_EXPIRE
from rayflow.store import Store
from tests.sdk.repeats import clear, run_on

AT_ONCE = {"retries": 1, "retry_delay": timedelta(0)}
ORDERS, OTHER = Asset("orders", "s3://orders"), Asset("other")


@pytest.fixture
def store(database_url, home):
    with Store.open(database_url, home) as opened:
        yield opened


def counting():
    with DAG("counting") as dag:

        @task(**AT_ONCE)
        def count(step, task_state_store=None, ti=None):
            task_state_store.set("n", task_state_store.get("n", 0) + step, retention=NEVER_EXPIRE)
            assert ti.try_number > 1
            return task_state_store.get("n")

        count.expand(step=[1, 10])
    return dag


def test_a_tasks_state_outlasts_a_retry_and_a_clear_and_is_that_instances_alone(store):
    run = run_on(store, dag := counting())
    assert run.result("count") == [2, 20]
    assert clear(run, dag, "count").result("count") == [3, 30]
    assert run_on(store, dag).result("count") == [2, 20]


def test_clear_on_success_keeps_it_for_a_retry_but_not_after_a_clear(store, monkeypatch):
    monkeypatch.setenv("AIRFLOW__STATE_STORE__CLEAR_ON_SUCCESS", "True")
    run = run_on(store, dag := counting())
    assert run.result("count") == [2, 20]
    assert clear(run, dag, "count").result("count") == [1, 10]


def test_state_is_deleted_cleared_and_expires(store):
    with DAG("forgetting") as dag:

        @task
        def forget(task_state_store=None):
            for key in "abc":
                task_state_store.set(key, [key])
            task_state_store.delete("a")
            seen = [task_state_store.get(key) for key in "ab"]
            task_state_store.clear()
            task_state_store.set("brief", 1, retention=timedelta(0))
            with pytest.raises(ValueError, match="cannot be set to None"):
                task_state_store.set("a", None)
            return [*seen, task_state_store.get("c", "none"), task_state_store.get("brief")]

        forget()
    run = run_on(store, dag)
    assert run.result("forget") == [None, ["b"], "none", None]
    assert database.clean(run.session, datetime(2000, 1, 1, tzinfo=UTC)) == {"task_state": 1}


def test_only_an_assets_store_has_methods_for_async_code():
    with DAG("awaiting") as dag:

        @task(outlets=[ORDERS])
        async def forget(asset_state_store=None, task_state_store=None):
            assert not hasattr(task_state_store, "aget")
            for key in "abc":
                await asset_state_store.aset(key, [key])
            await asset_state_store[ORDERS].adelete("a")
            seen = [await asset_state_store.aget(key) for key in "ab"]
            await asset_state_store.aclear()
            return [*seen, await asset_state_store.aget("c", "none")]

        forget()
    assert dag.test().result("forget") == [None, ["b"], "none"]


def test_an_assets_state_is_shared_by_runs_and_dags_and_a_trial_leaves_it_alone(store):
    with DAG("producer") as producer:

        @task(outlets=[ORDERS])
        def load(asset_state_store=None):
            asset_state_store.set("loads", asset_state_store.get("loads", 0) + 1)

        load()
    with DAG("consumer") as consumer:

        @task(inlets=[Asset.ref(name="orders"), OTHER])
        def read(asset_state_store=None):
            with pytest.raises(ValueError, match="has 2 assets"):
                asset_state_store.get("loads")
            with pytest.raises(KeyError, match="not among the task's inlets or outlets"):
                asset_state_store[Asset("third")]
            return asset_state_store[ORDERS].get("loads"), asset_state_store[OTHER].get("loads")

        read()
    run_on(store, producer)
    session = run_on(store, producer).session
    assert Trial(session, producer, "load", None, None, {}).run().ending == "success"
    assert run_on(store, consumer).result("read") == (2, None)


@pytest.mark.parametrize(
    ("status", "durable", "calls"),
    [
        ("running", True, ["submit", "poll 1", "poll 1"]),
        ("done", True, ["submit", "poll 1", "result 1"]),
        ("failed", True, ["submit", "poll 1", "submit", "poll 2", "result 2"]),
        ("running", False, ["submit", "poll 1", "submit", "poll 2", "result 2"]),
    ],
)
def test_a_retry_takes_up_the_job_of_the_try_before(status, durable, calls):
    seen = []

    class Job(ResumableJobMixin, BaseOperator):
        execute = ResumableJobMixin.execute_resumable
        is_job_active, is_job_succeeded = "running".__eq__, "done".__eq__

        def submit_job(self, context):
            seen.append("submit")
            return seen.count("submit")

        def get_job_status(self, job, context):
            return status

        def poll_until_complete(self, job, context):
            seen.append(f"poll {job}")
            assert context["ti"].try_number > 1

        def get_job_result(self, job, context):
            seen.append(f"result {job}")

    with DAG("resuming") as dag:
        Job(task_id="job", durable=durable, **AT_ONCE)
    assert (dag.test().state, seen) == ("success", calls)
