"""Runs in a real Airflow's environment: a DAG file's name in on each line, its outcome out.

It is the loop of Airflow's `dag.test()` without the waits. Airflow's own code decides what is ready, expands
mapped tasks, runs each task and ends the run; this chooses only the order of the tasks that are ready.
"""

import gc
import json
import logging
import os
import random
import sys
import time
import traceback
import warnings
from pathlib import Path

import time_machine

from tests.differential import observation

answers = os.fdopen(os.dup(1), "w")
os.dup2(2, 1)

import airflow  # noqa: E402
from airflow import settings  # noqa: E402
from airflow.models.renderedtifields import RenderedTaskInstanceFields as Rendered  # noqa: E402
from airflow.utils import db  # noqa: E402
from airflow.utils.types import DagRunType  # noqa: E402

DATE = observation.LOGICAL_DATE
RUN_ID = "manual__differential"
_MOST_IDLE_ROUNDS = 30


class Airflow2:
    def bag(self, file):
        from airflow.models import DagBag

        return DagBag(file, include_examples=False)

    def start(self, bag, dag, session):
        if any(task.outlets or task.inlets for task in dag.tasks):
            bag.sync_to_db()
        run = dag.create_dagrun(
            state="running",
            execution_date=DATE,
            external_trigger=True,
            run_id=RUN_ID,
            run_type=DagRunType.MANUAL,
            conf=observation.CONF,
            data_interval=dag.timetable.infer_manual_data_interval(run_after=_pendulum(DATE)),
            session=session,
        )
        return dag, run

    def execute(self, dag, ti, session):
        from airflow.models.dag import _run_task

        ti.task = dag.get_task(ti.task_id)
        try:
            _run_task(ti=ti, inline_trigger=True, session=session)
        except Exception:
            session.rollback()

    def xcoms(self, run, session):
        from airflow.models.xcom import BaseXCom

        # Whole rows would give each value as the web pages show it.
        columns = session.query(BaseXCom.task_id, BaseXCom.map_index, BaseXCom.key, BaseXCom.value)
        rows = columns.filter_by(dag_id=run.dag_id, run_id=RUN_ID)
        return [(row.task_id, row.map_index, row.key, BaseXCom.deserialize_value(row)) for row in rows]


class Airflow3:
    def __init__(self):
        from airflow.dag_processing.bundles.manager import DagBundlesManager

        DagBundlesManager().sync_bundles_to_db()

    def bag(self, file):
        from airflow.dag_processing.dagbag import DagBag

        return DagBag(file, bundle_path=Path(file).parent, bundle_name="dags-folder")

    def start(self, bag, dag, session):
        from airflow.dag_processing.dagbag import sync_bag_to_db
        from airflow.serialization.serialized_objects import DagSerialization
        from airflow.utils.types import DagRunTriggeredByType

        sync_bag_to_db(bag, "dags-folder", None)
        scheduled = DagSerialization.deserialize_dag(DagSerialization.serialize_dag(dag))
        run = scheduled.create_dagrun(
            state="running",
            logical_date=DATE,
            run_after=DATE,
            start_date=DATE,
            run_id=RUN_ID,
            run_type=DagRunType.MANUAL,
            conf=observation.CONF,
            data_interval=scheduled.timetable.infer_manual_data_interval(run_after=_pendulum(DATE)),
            triggered_by=DagRunTriggeredByType.TEST,
            session=session,
        )
        return dag, run

    def execute(self, dag, ti, session):
        from airflow.sdk.definitions.dag import _run_task

        session.expunge(ti)  # A retry gives its row a new id.
        _run_task(ti=ti, task=dag.get_task(ti.task_id), run_triggerer=True)

    def xcoms(self, run, session):
        from airflow.models.xcom import XComModel
        from airflow.sdk.serde import deserialize

        rows = session.query(XComModel).filter_by(dag_id=run.dag_id, run_id=RUN_ID)
        return [(row.task_id, row.map_index, row.key, deserialize(row.value)) for row in rows]


def _pendulum(moment):
    import pendulum

    return pendulum.instance(moment)


def _schedule(run, session):
    session.expire_all()
    ready, _ = run.update_state(session=session, execute_callbacks=False)
    run.schedule_tis(ready, session=session)
    session.commit()
    session.expire_all()
    return sorted(run.get_task_instances(session=session), key=lambda ti: (ti.task_id, ti.map_index))


def _settle(run, session):
    """Schedule until nothing changes, as a scheduler does while a task takes its time."""
    before = None
    while True:
        instances = _schedule(run, session)
        now = [(ti.task_id, ti.map_index, ti.state) for ti in instances]
        if now == before or run.state != "running":
            return instances
        before = now


def _drive(system, dag, run, session, order, timing):
    """With no `order`, all that are ready end before the scheduler looks again; with one, one at a time.

    With a `timing`, which is a seed, some of them do, and they take their time or not.
    """
    chance = None if timing is None else random.Random(timing)
    idle = 0
    while run.state == "running" and idle < _MOST_IDLE_ROUNDS:
        is_slow = order is not None or (chance and chance.random() < 0.5)
        instances = _settle(run, session) if is_slow else _schedule(run, session)
        ready = [ti for ti in instances if ti.state == "scheduled"]
        idle = 0 if ready else idle + 1
        if order is not None and ready:
            names = {observation.instance(ti.task_id, ti.map_index): ti for ti in ready}
            first = next((name for name in order if name in names), None)
            ready = [names[first]] if first else ready[:1]
            if first:
                order.remove(first)
        if chance and ready:
            ready = chance.sample(ready, chance.choice([1, chance.randint(1, len(ready))]))
        for ti in ready:
            session.refresh(ti)
            if ti.state == "scheduled":
                system.execute(dag, ti, session)
                session.commit()


def observe(system, file, order=None, dag_id=None, graphs_only=False, timing=None):
    bag = system.bag(file)
    assert not bag.import_errors, bag.import_errors
    if graphs_only:
        return {"graphs": {dag.dag_id: observation.graph(dag) for dag in bag.dags.values()}}
    [dag] = [bag.dags[dag_id]] if dag_id else bag.dags.values()
    session = settings.Session.session_factory()
    try:
        dag, run = system.start(bag, dag, session)
        session.commit()
        _drive(system, dag, run, session, order, timing)
        session.expire_all()
        instances = run.get_task_instances(session=session)
        rendered = session.query(Rendered).filter_by(dag_id=run.dag_id, run_id=RUN_ID)
        return observation.outcome(
            dag,
            run.state,
            [(ti.task_id, ti.map_index, ti.state, ti.try_number) for ti in instances],
            system.xcoms(run, session),
            {observation.instance(row.task_id, row.map_index): row.rendered_fields for row in rendered},
        )
    finally:
        session.close()


def main():
    db.initdb()
    system = Airflow2() if airflow.__version__.startswith("2") else Airflow3()
    logging.disable(logging.CRITICAL)
    warnings.simplefilter("ignore")
    gc.set_threshold(50_000, 50, 100)
    if os.environ["AIRFLOW__CORE__LOAD_EXAMPLES"] == "True":
        # No example's states depend on how long it sleeps.
        time.sleep = lambda seconds, sleep=time.sleep: sleep(min(seconds, 0.05))
    for line in sys.stdin:
        try:
            with time_machine.travel(observation.NOW):
                answer = observe(system, **json.loads(line))
        except Exception:
            answer = {"error": traceback.format_exc()}
        print(json.dumps(answer), file=answers, flush=True)


if __name__ == "__main__":
    main()
