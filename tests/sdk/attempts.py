"""Runs single attempts against a scheduler that is only a dict of XComs."""

from datetime import UTC, datetime

from msgspec.structs import replace

from rayflow.model.jobs import Attempt
from rayflow.model.keys import RunKey, TaskKey
from rayflow.model.records import Callback, TaskRecord
from rayflow.model.requests import FindRuns, GetTasks, GetXComs, PushXCom
from rayflow.model.stand_in import stand_in_run
from rayflow.model.values import RETURN_VALUE, XCom
from rayflow.sdk import values
from rayflow.sdk.specification import to_spec
from rayflow.worker.attempt import run_attempt
from rayflow.worker.callbacks import run_callback

DATE = datetime(2024, 3, 5, 6, tzinfo=UTC)


class Bench:
    def __init__(self, dag, version=None, **run):
        if version:
            dag.airflow_version = version
        self.dag = dag
        self.xcoms = {}
        self.tasks = {}
        self.requests = []
        self.run = replace(stand_in_run(RunKey(dag.dag_id, "run"), dag.airflow_version, DATE), **run)

    def key(self, task_id, map_index=-1):
        return TaskKey(self.dag.dag_id, "run", task_id, map_index)

    def put(self, task_id, value, key=RETURN_VALUE, map_index=-1):
        self.xcoms[self.key(task_id, map_index), key] = values.encode(value)

    def ask(self, request):
        self.requests.append(request)
        match request:
            case PushXCom(key, value):
                self.xcoms[self.current, key] = value
                return None
            case FindRuns():
                return []
            case GetTasks(_, task_ids):
                return [record for name, record in self.tasks.items() if task_ids is None or name in task_ids]
            case GetXComs(_, task_ids, wanted, indexes):
                return [
                    XCom(task, key, self.xcoms[task, key])
                    for task, key in sorted(self.xcoms)
                    if (task_ids is None or task.task_id in task_ids)
                    and wanted in (None, key)
                    and (indexes is None or task.map_index in indexes)
                ]

    def attempt(self, task_id=None, map_index=-1, **attempt):
        """Run a task, by default the last that was made, and return its outcome."""
        self.current = self.key(task_id or self.dag.task_ids[-1], map_index)
        record = TaskRecord(key=self.current, try_number=1)
        outcome = run_attempt(self.dag, Attempt(run=self.run, task=record, **attempt), self.ask)
        self.xcoms.update({(self.current, key): value for key, value in outcome.xcoms.items()})
        self.tasks[self.current.task_id] = replace(record, end_date=outcome.ended_at)
        return outcome

    def result(self, task_id=None, **attempt):
        outcome = self.attempt(task_id, **attempt)
        assert outcome.ending == "success", outcome.traceback
        return values.decode(outcome.xcoms[RETURN_VALUE]) if RETURN_VALUE in outcome.xcoms else None

    def results(self):
        """Run every task in order. Each must succeed."""
        return {task.task_id: self.result(task.task_id) for task in to_spec(self.dag).tasks}

    def callback(self, moment, task_id=None, memento=b""):
        task = task_id and self.tasks[task_id]
        return run_callback(
            self.dag, Callback(moment=moment, run=self.run, task=task, memento=memento), self.ask
        )
