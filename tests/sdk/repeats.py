"""Runs in this process, as `dag.test()` makes them, but on one store that lasts."""

from rayflow.client.run import Run
from rayflow.client.session import Session
from rayflow.client.submission import manual_run
from rayflow.model.code import Bundle, Code, DagVersion, Shipment
from rayflow.model.commands import Choice, ClearTasks
from rayflow.sdk.specification import to_spec
from rayflow.services.inline import InlineRunner


def run_on(store, dag, **arguments):
    bundle = Bundle("", {})
    version = DagVersion(to_spec(dag), Code(bundle.identify(), "", "file", dag.airflow_version))
    store.code.put(Shipment((version,), bundle, {}))
    return _carry_out(store, dag, command := manual_run(version, **arguments), command.key)


def clear(run, dag, task_id):
    command = ClearTasks(choices=((run.key, Choice(tasks=((task_id, None),))),))
    return _carry_out(run.session.store, dag, command, run.key)


def _carry_out(store, dag, command, key):
    store.commands.add(command)
    runner = InlineRunner(store, dag)
    runner.run_until_idle()
    store.leader.release(runner._term._generation)
    return Run(Session(store, None), key)
