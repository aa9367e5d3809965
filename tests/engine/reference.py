"""The flow rules written the slow and obvious way, from counts, to compare the engine with."""

from collections import Counter

DONE = {"success", "failed", "skipped", "upstream_failed"}


def by_rule(rule, states, setup_states=()):
    """The state that the task takes next, or None to wait."""
    n, total = Counter(states), len(states)
    bad = n["failed"] + n["upstream_failed"]
    done = all(state in DONE for state in states)
    if not states or rule == "always":
        return "running"
    no_setup_ran = done and setup_states and "success" not in setup_states
    fails, skips, runs = {
        "all_success": (bad, n["skipped"], n["success"] == total),
        "all_failed": (False, n["success"] + n["skipped"], bad == total),
        "all_done": (False, False, done),
        "all_skipped": (False, n["success"] + bad, n["skipped"] == total),
        "all_done_min_one_success": (bad == total, n["skipped"], done),
        "all_done_setup_success": (no_setup_ran and set(setup_states) != {"skipped"}, no_setup_ran, done),
        "one_success": (done and bad and not n["success"], n["skipped"] == total, n["success"]),
        "one_failed": (False, done and not bad, bad),
        "one_done": (False, done and not n["success"] + n["failed"], n["success"] + n["failed"]),
        "none_failed": (bad, False, done),
        "none_failed_min_one_success": (bad, n["skipped"] == total, done),
        "none_skipped": (False, n["skipped"], done),
    }[rule]
    return "upstream_failed" if fails else "skipped" if skips else "running" if runs else None


class Reference:
    """One run with no limits and no retries, with fixed mapped lengths and no nested groups."""

    def __init__(self, spec):
        self.spec = spec
        self.tasks = {task.task_id: task for task in spec.tasks}
        self.above = {}
        lengths = {group.group_id: group.expand[0].length for group in spec.groups}
        self.states = {}
        for task in spec.tasks:
            self.above[task.task_id] = set(task.upstream).union(*(self.above[up] for up in task.upstream))
            length = task.expand[0].length if task.expand else lengths.get(task.group_id)
            self.states.update({(task.task_id, i): None for i in (range(length) if length else [-1])})
        self._settle()

    def end(self, task_id, index, state, skips):
        self.states[task_id, index] = state
        mine = self.tasks[task_id]
        yielding = {None, *(DONE if self.spec.airflow_version == "2" and index < 0 else ["upstream_failed"])}
        for (other, i), old in self.states.items():
            same_item = i == index and (mine.expand or mine.group_id == self.tasks[other].group_id)
            if other in skips and old in yielding and (index < 0 or same_item):
                self.states[other, i] = "skipped"
        self._settle()

    def _settle(self):
        while wave := {k: new for k, old in self.states.items() if old is None and (new := self._next(*k))}:
            self.states.update(wave)

    def _seen_by(self, task, index, names):
        return [
            state
            for (other, i), state in self.states.items()
            if other in names
            and (not task.group_id or self.tasks[other].group_id != task.group_id or i == index)
        ]

    def _serves(self, setup, task):
        teardowns = [t for t in self.spec.tasks if t.is_teardown and setup in t.upstream]
        return not teardowns or any(task.task_id in self.above[t.task_id] for t in teardowns)

    def _next(self, task_id, index):
        task = self.tasks[task_id]
        indirect = self.above[task_id] - set(task.upstream)
        own_setups = {up for up in task.upstream if self.tasks[up].is_setup}
        verdict = by_rule(
            task.trigger_rule,
            self._seen_by(task, index, task.upstream),
            self._seen_by(task, index, own_setups),
        )
        if task.is_teardown:
            scope = {up for up in indirect if self.above[up] & own_setups}
            clear = self.spec.airflow_version == "2" or set(self._seen_by(task, index, scope)) <= DONE
        else:
            setups = {up for up in indirect if self.tasks[up].is_setup and self._serves(up, task)}
            rule = "always" if task.trigger_rule == "always" else "all_success"
            of_setups = by_rule(rule, self._seen_by(task, index, setups))
            if of_setups in DONE:
                return of_setups
            clear = of_setups == "running"
        if verdict != "running":
            return verdict
        return None if not clear else "success" if task.empty else "running"

    def run_state(self):
        if not set(self.states.values()) <= DONE:
            return "running"
        counted = [task for task in self.spec.tasks if not task.is_teardown or task.on_failure_fail_dagrun]
        counted = counted or self.spec.tasks
        leaves = {task.task_id for task in counted} - {up for task in counted for up in task.upstream}
        failed = {name for (name, _), state in self.states.items() if state in ("failed", "upstream_failed")}
        return "failed" if leaves & failed else "success"
