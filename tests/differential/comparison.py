"""When two outcomes agree, and the named rules under which they may differ."""

from typing import NamedTuple

from rayflow.model.errors import RayflowError
from tests.differential import allowances, ours

SAME = "the same"
ORDER = "order"
"""Airflow gives rayflow's outcome too, when its tasks end in the order that rayflow's did."""
RACE = "race"
"""Airflow was seen to give rayflow's outcome too, with another timing or in another process."""
EXACT = (SAME, ORDER, RACE)


class Verdict(NamedTuple):
    rule: str
    differences: list[str]


def differences(theirs, mine):
    found = []
    for part in ("graph", "run", "states", "xcoms", "rendered"):
        # Airflow keeps the rendered fields of only some instances.
        names = theirs[part].keys() | (mine[part].keys() if part != "rendered" else set())
        for name in sorted(names):
            expected, actual = (outcome[part].get(name, "<absent>") for outcome in (theirs, mine))
            if part == "rendered":
                expected, actual = _filled(expected), _filled(mine[part].get(name, {}))
            if expected != actual:
                found.append(f"{part} {name}: Airflow {expected!r}, rayflow {actual!r}")
    return found


def _filled(fields):
    return {name: value for name, value in fields.items() if value not in (None, [], {})}


def judge(file, major, recording):
    try:
        dag, mine, _ = ours.observe(file, major)
    except RayflowError as error:
        return Verdict("", [str(error)])
    if not (found := differences(recording["outcome"], mine)):
        return Verdict(SAME, [])
    if "reordered" in recording and not (found := differences(recording["reordered"], mine)):
        return Verdict(ORDER, [])
    if "raced" in recording and not differences(recording["raced"], mine):
        return Verdict(RACE, [])
    case = allowances.Case.of(dag, recording.get("reordered", recording["outcome"]), mine)
    theirs = allowances.without_unstarted_tries(case)
    if not differences(theirs, mine):
        return Verdict("unstarted_try", [])
    first = _first_to_differ(dag, theirs, mine)
    is_plain = theirs["graph"] == mine["graph"] and not theirs["rendered"]
    if first and is_plain and all(allowances.by_index(case, case.tasks[one]) for one in first):
        return Verdict("by_index", [])
    return Verdict("", [*found, f"first in {', '.join(sorted(first))}"])


def _first_to_differ(dag, theirs, mine):
    """The tasks that differ although nothing upstream of them does."""
    differing = {
        allowances.task_of(name)
        for part in ("states", "xcoms")
        for name in theirs[part].keys() | mine[part].keys()
        if theirs[part].get(name, "<absent>") != mine[part].get(name, "<absent>")
    }
    return differing - dag.reachable(differing & dag.task_dict.keys(), upstream=False)
