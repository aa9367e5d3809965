"""Runs a DAG file on rayflow, through `dag.test()`."""

import contextlib
import io
import json
from datetime import UTC, datetime

import time_machine

import rayflow
from rayflow.model.requests import GetXComs
from rayflow.sdk import values
from tests.differential import observation


@time_machine.travel(observation.NOW)
def observe(file, major):
    """The DAG, its outcome, and the order in which its tries ran."""
    [dag] = rayflow.load(file, airflow_version=major).values()
    return dag, *run(dag)


def run(dag):
    with contextlib.redirect_stdout(io.StringIO()), contextlib.redirect_stderr(io.StringIO()):
        done = dag.test(observation.LOGICAL_DATE, observation.CONF)
    runs = done.session.store.runs
    tries = sorted(runs.tries(done.key), key=lambda one: one.start_date or datetime.max.replace(tzinfo=UTC))
    names = [observation.instance(one.key.task_id, one.key.map_index) for one in tries]
    outcome = observation.outcome(
        dag,
        done.state,
        [(one.key.task_id, one.key.map_index, one.state, one.try_number) for one in runs.tasks(done.key)],
        [
            (xcom.task.task_id, xcom.task.map_index, xcom.key, values.decode(xcom.value))
            for xcom in runs.xcoms(GetXComs(done.key, None, None))
        ],
        {name: json.loads(one.rendered) for name, one in zip(names, tries, strict=True) if one.rendered},
    )
    return outcome, names
