"""What follows within a run when instances end: trigger rules, branches, expansion and `fail_fast`."""

from collections.abc import Iterable, Sequence

from msgspec.structs import replace

from rayflow.engine import rules
from rayflow.engine.graph import reachable
from rayflow.engine.journal import Journal
from rayflow.engine.lengths import sources
from rayflow.engine.past import Past
from rayflow.engine.plan import Tie
from rayflow.engine.state import Instance, Run, Task, name_of
from rayflow.engine.tries import Tries
from rayflow.model.keys import UNMAPPED
from rayflow.model.mapping import MAX_MAP_LENGTH
from rayflow.model.records import TaskRecord
from rayflow.model.states import RunType, TaskState, TriggerRule

Decision = tuple[TaskState, str]
_GO: Decision = (TaskState.SCHEDULED, "")

_ENDINGS: dict[TaskState | None, str] = {
    TaskState.SUCCESS: "succeeded",
    TaskState.FAILED: "failed",
    TaskState.UPSTREAM_FAILED: "could not run after a failure",
    TaskState.SKIPPED: "was skipped",
    TaskState.REMOVED: "was removed",
}


class Flow:
    def __init__(self, journal: Journal, tries: Tries, past: Past) -> None:
        self._journal = journal
        self._tries = tries
        self._past = past

    def populate(self, run: Run) -> None:
        """Make the instances that a run lacks. A mapped task of unknown length has a placeholder."""
        for task in run.tasks:
            if not task.instances and _within_dates(task):
                dimensions = task.node.dimensions
                count = run.measure(dimensions) if dimensions and not sources(dimensions) else 0
                indexes = range(count) if 0 < count <= MAX_MAP_LENGTH else [UNMAPPED]
                self._make_instances(task, task.blank_records(indexes))
        run.count_all()

    def resume(self, run: Run) -> None:
        """Judge every instance anew. One that was cleared is skipped again if a branch did not choose it."""
        run.to_judge = dict.fromkeys(run.instances())
        for instance in run.instances():
            for task in _skip_targets(instance) if instance.record.skips else ():
                self._skip(task, instance, only_waiting=True)
        self._tries.changed_runs[run] = None

    def _make_instances(self, task: Task, records: list[TaskRecord]) -> None:
        task.instances = [Instance(task, record) for record in records]
        self._journal.tasks.update((record.key, record) for record in records)

    def advance(self, run: Run) -> None:
        """Work out all consequences, a wave at a time.

        Each wave is judged by the states from before it, as each pass of Airflow's scheduler is. That decides
        whether a task is skipped or fails when both a skip and a failure are on their way to it.
        """
        while run.just_ended or run.to_judge:
            while run.just_ended:
                self._impose(run.just_ended.pop())
            wave, run.to_judge = run.to_judge, {}
            decisions = [(instance, _decide(instance)) for instance in wave if instance.waiting]
            for instance, decision in decisions:
                if decision is None or (_needs_past(instance, decision) and self._past.blocks(instance)):
                    continue
                if decision is not _GO:
                    self._tries.conclude(instance, *decision)
                elif instance.is_placeholder:
                    self._expand(instance)
                else:
                    self._tries.make_ready(instance)

    def halt(self, tasks: Iterable[Task], running_become: TaskState, cause: str) -> None:
        """End every unfinished instance of the tasks. Those that are not running are skipped."""
        for task in tasks:
            for instance in task.instances if task.unfinished else ():
                if not instance.finished:
                    state = running_become if instance.has_started else TaskState.SKIPPED
                    self._tries.conclude(instance, state, cause)

    def _impose(self, ended: Instance) -> None:
        run = ended.task.run
        for task in _skip_targets(ended):
            self._skip(task, ended)
        if run.plan.spec.fail_fast and ended.record.state is TaskState.FAILED:
            # As in Airflow, the other instances of the task that failed go on.
            others = (task for task in run.tasks if task is not ended.task and not task.node.spec.is_teardown)
            self.halt(others, TaskState.FAILED, f"{name_of(ended.record.key)} failed, and fail_fast is set")

    def _skip(self, task: Task, skipper: Instance, only_waiting: bool = False) -> None:
        if skipper.record.key.map_index != UNMAPPED and task.instances[0].is_placeholder:
            task.skippers.append(skipper)
            return
        cause = f"{name_of(skipper.record.key)} chose to skip it"
        overrides = not task.run.plan.dialect.skip_spares_ended and skipper.record.key.map_index == UNMAPPED
        for instance in _within_reach(task, skipper):
            state = instance.record.state
            unstarted = state is TaskState.UPSTREAM_FAILED or not (instance.finished or instance.has_started)
            gives_way = unstarted or (overrides and state in (TaskState.SUCCESS, TaskState.FAILED))
            if instance.waiting if only_waiting else gives_way:
                self._tries.conclude(instance, TaskState.SKIPPED, cause)

    def _expand(self, placeholder: Instance) -> None:
        task, run = placeholder.task, placeholder.task.run
        if refusal := _refuse_expansion(task):
            self._tries.conclude(placeholder, *refusal)
            return
        self._journal.drop_task(placeholder.record.key)
        records = task.blank_records(range(run.measure(task.node.dimensions)))
        self._make_instances(task, _after_earlier_tries(records, placeholder.record.earlier_tries))
        for instance in task.instances:
            run.count(instance, rules.PENDING)
        run.count(placeholder, 0)
        run.to_judge.pop(placeholder, None)
        run.to_judge.update(dict.fromkeys(task.instances))
        while task.skippers:
            self._skip(task, task.skippers.pop())


def _after_earlier_tries(records: list[TaskRecord], tries: tuple[int, ...]) -> list[TaskRecord]:
    for index, (record, last) in enumerate(zip(records, tries, strict=False)):
        records[index] = replace(record, try_number=last, max_tries=last + record.max_tries)
    if len(tries) > len(records):  # It may have more instances again some day.
        records[0] = replace(records[0], earlier_tries=tries)
    return records


def _needs_past(instance: Instance, decision: Decision) -> bool:
    spec = instance.task.node.spec
    if not (spec.depends_on_past or spec.wait_for_downstream):
        return False
    if decision is _GO:
        return not instance.is_placeholder
    return decision[0] is TaskState.SKIPPED and spec.wait_for_past_depends_before_skipping


def _within_dates(task: Task) -> bool:
    run, spec = task.run.record, task.node.spec
    date = run.logical_date
    if date is None or run.run_type is RunType.BACKFILL:
        return True
    return (spec.start_date or date) <= date <= (spec.end_date or date)


def _decide(instance: Instance) -> Decision | None:
    """`None` to wait. For a placeholder, to go on is to expand."""
    decision = _judge(instance)
    if not instance.is_placeholder:
        return decision
    if early := _ready_before_its_items(instance.task):
        return early
    if lost := _without_source(instance.task):
        return decision if decision and decision[0] is TaskState.UPSTREAM_FAILED else lost
    gates = instance.task.gates
    if decision is None and any(gate.items for gate in gates.values()):
        # Its group is expanded, so from here on each item is judged by itself.
        upstream = gates.get(Tie.UPSTREAM)
        eager = instance.task.node.spec.trigger_rule in rules.STARTS_EARLY
        if eager or not (upstream and upstream.whole.flags & rules.PENDING):
            decision = _GO
    if decision is _GO and _flags(instance, Tie.LENGTH) & rules.PENDING:
        return None
    return decision


def _ready_before_its_items(task: Task) -> Decision | None:
    """Airflow gives up on a task whose `one_*` rule is met while the source of its items has yet to end.

    Where that is a race, the task waits here instead. It is none if the source comes after what met the rule.
    """
    rule, run, plan = task.node.spec.trigger_rule, task.run, task.run.plan
    for task_id in sources(task.node.dimensions) if rule in rules.STARTS_EARLY else ():
        source = run.task(task_id)
        if not source.unfinished or _is_skipped_first(source, task):
            continue
        before = reachable(source.node.position, plan.upstream)
        for position in before.intersection(plan.upstream[task.node.position]):
            for one in run.tasks[position].instances:
                if one.flags & rules.STARTS_EARLY[rule]:
                    return TaskState.UPSTREAM_FAILED, (
                        f"{name_of(one.record.key)} met its trigger rule {rule} before {task_id}, which "
                        "it is mapped over, had run; give it a rule that waits for both"
                    )
    return None


def _is_skipped_first(source: Task, task: Task) -> bool:
    """Whether the same pass of Airflow's scheduler skips the source before it comes to the task."""
    if task.run.plan.dialect.judges_by_task_id and task.node.spec.task_id < source.node.spec.task_id:
        return False
    decision = _judge(source.instances[0]) if source.instances[0].waiting else None
    return decision is not None and decision[0] is TaskState.SKIPPED


def _without_source(task: Task) -> Decision | None:
    """Whatever its rule, a task cannot be mapped over what a task that did not succeed would have given."""
    firsts = (
        one for task_id in sources(task.node.dimensions) for one in task.run.task(task_id).instances[:1]
    )
    ended = {
        one.record.state: one.record.key.task_id for one in firsts if one.record.key.map_index == UNMAPPED
    }
    for state in (TaskState.FAILED, TaskState.UPSTREAM_FAILED, TaskState.SKIPPED):
        if state in ended:
            ending = TaskState.SKIPPED if state is TaskState.SKIPPED else TaskState.UPSTREAM_FAILED
            return ending, f"it is mapped over {ended[state]}, which {_ENDINGS[state]}"
    return None


def _judge(instance: Instance) -> Decision | None:
    rule = instance.task.node.spec.trigger_rule
    if rule is TriggerRule.ALWAYS:
        return _GO
    setups = rules.judge(TriggerRule.ALL_SUCCESS, _flags(instance, Tie.SETUP))
    if setups.state and setups.blamed:
        return setups.state, f"its setup {_blame(instance, Tie.SETUP, setups)}"
    verdict = rules.judge(rule, _flags(instance, Tie.UPSTREAM))
    if verdict.state and verdict.blamed:
        return verdict.state, f"upstream {_blame(instance, Tie.UPSTREAM, verdict)} (trigger rule {rule})"
    if rules.WAIT in (setups, verdict) or _flags(instance, Tie.SCOPE) & rules.PENDING:
        return None
    return _GO


def _flags(instance: Instance, tie: Tie) -> int:
    gate = instance.task.gates.get(tie)
    return gate.flags(instance.record.key.map_index, len(instance.task.instances)) if gate else 0


def _blame(instance: Instance, tie: Tie, verdict: rules.Verdict) -> str:
    task = instance.task
    example = task.gates[tie].example(verdict.blamed, instance.record.key.map_index, len(task.instances))
    return f"{name_of(example.key)} {_ENDINGS[example.state]}"


def _refuse_expansion(task: Task) -> Decision | None:
    for task_id in sources(task.node.dimensions):
        source = task.run.task(task_id)
        if task.node.shared_depth(source.node):
            return TaskState.UPSTREAM_FAILED, (
                f"it is mapped over {task_id}, which is in the same mapped group; move {task_id} out of it"
            )
        if not source.node.dimensions and source.output_length is None:
            return TaskState.UPSTREAM_FAILED, f"it is mapped over {task_id}, which returned no list or dict"
    count = task.run.measure(task.node.dimensions)
    if not count:
        return TaskState.SKIPPED, "it is mapped over no items"
    if count > MAX_MAP_LENGTH:
        return TaskState.FAILED, (
            f"it is mapped over {count:,} items, and the limit is {MAX_MAP_LENGTH:,}; map over batches"
        )
    return None


def _skip_targets(skipper: Instance) -> list[Task]:
    run = skipper.task.run
    tasks = (run.task(task_id) for task_id in skipper.record.skips if task_id in run.plan.by_id)
    return [task for task in tasks if task.instances]


def _within_reach(task: Task, skipper: Instance) -> Sequence[Instance]:
    """A mapped branch decides for its own item only, so it never skips a task that serves all items."""
    node, map_index = skipper.task.node, skipper.record.key.map_index
    depth = node.shared_depth(task.node)
    if depth == len(node.dimensions):
        return task.related(skipper, depth)
    if node.spec.expand is not None and task.node.dimensions:
        return task.instances[map_index : map_index + 1]
    return ()
