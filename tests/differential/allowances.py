"""The two ways in which rayflow does not follow Airflow."""

from typing import NamedTuple

from rayflow.sdk.specification import to_spec

_CHOOSERS = ("@task.branch", "@task.short_circuit")


class Case(NamedTuple):
    tasks: dict
    groups: dict
    theirs: dict
    mine: dict

    @classmethod
    def of(cls, dag, theirs, mine):
        spec = to_spec(dag)
        groups = {group.group_id: group.expand for group in spec.groups if group.expand}
        return cls({task.task_id: task for task in spec.tasks}, groups, theirs, mine)

    def lengths(self, task):
        return task.expand or self.groups.get(task.group_id) or ()

    def before(self, task):
        return [self.tasks[task_id] for task_id in task.upstream]

    def was_told_to_skip(self, task_id):
        """By Airflow's own record of what its branches and short circuits chose."""
        for name, choice in self.theirs["xcoms"].items():
            if name.endswith(" skipmixin_key"):
                is_next = task_of(name) in self.tasks[task_id].upstream
                if task_id in choice.get("skipped", ()) or (
                    is_next and task_id not in choice.get("followed", [task_id])
                ):
                    return True
        return False


def task_of(name):
    return name.split()[0].partition("[")[0]


def by_index(case, task):
    """In a mapped group, a rule or a skip works for each index by itself. Airflow mixes the indexes up."""
    grouped = [one for one in case.before(task) if one.group_id in case.groups]
    if any(one.operator in _CHOOSERS for one in grouped):
        return bool(case.lengths(task))
    return task.trigger_rule != "all_success" and any(one.group_id == task.group_id for one in grouped)


def without_unstarted_tries(case):
    """Airflow counts a try when it queues it, and rayflow when it starts. A skip may come in between."""
    states = dict(case.theirs["states"])
    for name, state in states.items():
        if (state, case.mine["states"].get(name)) == ("skipped 1", "skipped 0") and case.was_told_to_skip(
            task_of(name)
        ):
            states[name] = "skipped 0"
    return case.theirs | {"states": states}
