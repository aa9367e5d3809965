"""What must hold between events. Checking costs the size of all active runs, so it is for tests."""

from collections import Counter, defaultdict

from rayflow.engine.calls import MAX_CALLS_OUT, Calls
from rayflow.engine.limits import Limit
from rayflow.engine.plan import Tie
from rayflow.engine.rules import PENDING
from rayflow.engine.runs import Runs
from rayflow.engine.state import Instance, Run
from rayflow.engine.tries import Tries
from rayflow.model.states import LaunchState, RunState, TaskState


def check(runs: Runs, tries: Tries, calls: Calls, *, flushed: bool) -> None:
    launched = {}
    used: Counter[Limit] = Counter()
    for run in runs.active.values():
        _check_run(run)
        for stray in run.strays.values():
            used.update(dict(stray.claims))
        for instance in run.instances():
            _check_instance(instance)
            used.update(dict(instance.wait.claims if instance.wait else ()))
            if instance.launch:
                launched[instance.launch.record.job_id] = instance
                used.update(dict(instance.launch.claims))
            if flushed and instance.ticket:
                blocked = tries.queue.blocker(instance.ticket.claims) or not tries.queue.slots.has_room(1)
                assert blocked, f"{instance.record} could start"
                assert instance.record.state is TaskState.SCHEDULED, instance.record
    assert launched == tries.launches.out
    assert all(one.is_asleep and one in one.task.run.busy for one in tries.waits.triggers.values())
    assert tries.queue.slots.used == len(launched) + len(runs.strays.runs)
    assert all(limit.used == count for limit, count in used.items())
    assert len(calls.out) <= MAX_CALLS_OUT
    assert calls.out <= calls.unfinished.keys()


def _check_run(run: Run) -> None:
    if run.record.state is RunState.QUEUED:
        assert all(instance.waiting or instance.finished for instance in run.instances()), run.record
    elif not run.strays:
        assert run.busy and not run.to_judge and not run.just_ended, f"{run.record} is stuck"
    expected: dict[tuple[int, Tie], Counter[int]] = defaultdict(Counter)
    for task in run.tasks:
        flags = Counter(instance.flags for instance in task.instances)
        assert task.unfinished == flags[PENDING]
        for watcher in task.node.watchers:
            expected[watcher.position, watcher.tie].update(flags or {PENDING: 1})
    for (position, tie), counts in expected.items():
        gate = run.tasks[position].gates[tie]
        counted = Counter(gate.whole.counts)
        for tallies in gate.items.values():
            for tally in tallies:
                counted.update(tally.counts)
        assert counted == counts, f"the counters of {run.tasks[position].node.spec.task_id} are off"


def _check_instance(instance: Instance) -> None:
    record, launch = instance.record, instance.launch
    holds = [bool(launch), bool(instance.ticket), bool(instance.timer and instance.timer.action)]
    run, spec = instance.task.run, instance.task.node.spec
    holds += [instance in run.held, instance.is_asleep]
    assert not (instance.wait and instance.finished), record
    may_wait_for_past = instance.waiting and (spec.depends_on_past or spec.wait_for_downstream)
    assert sum(holds) == (instance in run.busy) or may_wait_for_past, record
    assert not (instance.ticket and (run.hold or run.strays)), record
    assert any(holds) or instance.waiting or instance.finished, record
    assert record.cause or record.state in (TaskState.RUNNING, TaskState.SUCCESS), record
    assert instance.finished or not instance.task.run.record.cancelled, record
    if record.state in (TaskState.RUNNING, TaskState.QUEUED):
        assert launch and launch.record.try_number == record.try_number, record
        assert (launch.record.state is LaunchState.GRANTED) == (record.state is TaskState.RUNNING), record
