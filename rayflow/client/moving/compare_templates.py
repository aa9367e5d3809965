"""Do a task's templates render here as Airflow recorded them?"""

import ast
import json
import re
from collections.abc import Iterator
from itertools import takewhile
from typing import Any

from rayflow.client.moving.differences import Difference, Findings
from rayflow.model.imports import PastRun
from rayflow.model.jobs import Attempt
from rayflow.model.keys import UNMAPPED
from rayflow.model.requests import Ask
from rayflow.sdk.dag import DAG
from rayflow.sdk.masking import MASK, redact
from rayflow.worker.attempt import render_task
from rayflow.worker.failures import describe_failure

_CUT_SHORT = "Truncated. You can change this behaviour"
_ONLY_A_NAME = re.compile(
    r"<(callable|function|bound method) |<[\w.]+ object|Lazy\w*Sequence| at 0x[0-9a-f]+>"
)
_LONGEST_SHOWN = 120


def compare_templates(dag: DAG, past: PastRun, ask: Ask, findings: Findings) -> None:
    tasks = {task.key: task for task in past.tasks}
    for ended in past.tries:
        key = ended.key
        if not ended.rendered or not dag.has_task(key.task_id):
            continue
        where = f"{key.run_id} {key.task_id}" + ("" if key.map_index == UNMAPPED else f"[{key.map_index}]")
        try:
            ours = json.loads(render_task(dag, Attempt(run=past.run, task=tasks[key]), ask))
        except Exception as error:
            problem = redact(describe_failure(error)[0])
            findings.differences.append(Difference(key.dag_id, where, "templates", "rendered", problem))
            continue
        # `@task.bash` has its command only once it has run.
        made_later = ("bash_command",) if hasattr(dag.get_task(key.task_id), "python_callable") else ()
        for name, theirs in json.loads(ended.rendered).items():
            if name not in ours:
                continue
            verdicts = {None} if name in made_later else set(_matches(theirs, ours[name]))
            findings.compared["unreadable" if verdicts - {True} == {None} else "template"] += 1
            if False in verdicts:
                shown = _around_difference(_text(theirs, name), _text(ours[name], name))
                findings.differences.append(Difference(key.dag_id, where, f"template {name}", *shown))


def _matches(theirs: Any, ours: Any) -> Iterator[bool | None]:
    """For each part: whether it is the same, or `None` if Airflow's record does not tell."""
    if theirs == ours or (not theirs and not ours) or MASK in (theirs, ours):
        yield True
    elif isinstance(theirs, dict) and isinstance(ours, dict) and theirs.keys() == ours.keys():
        for key in theirs:
            yield from _matches(theirs[key], ours[key])
    elif isinstance(theirs, list) and isinstance(ours, list) and len(theirs) == len(ours):
        for pair in zip(theirs, ours, strict=True):
            yield from _matches(*pair)
    elif any(isinstance(one, str) and _ONLY_A_NAME.search(one) for one in (theirs, ours)):
        yield None
    elif not isinstance(theirs, str):
        yield False
    elif theirs.startswith(_CUT_SHORT):
        yield None
    elif isinstance(ours, str):
        yield _fits(theirs, ours) or _fits(ours, theirs) or _same_moment(theirs, ours)
    elif isinstance(ours, list | dict):
        yield from _matches_repr(theirs, ours)
    else:
        yield False


def _matches_repr(theirs: str, ours: Any) -> Iterator[bool | None]:
    """Airflow 2 records a collection that JSON cannot hold as Python prints it."""
    try:
        printed = json.loads(json.dumps(ast.literal_eval(theirs), default=sorted))
    except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
        yield None if theirs.startswith(("[", "(", "{")) else False
    else:
        yield from (False,) if isinstance(printed, str) else _matches(printed, ours)


def _fits(masked: str, text: str) -> bool:
    """Each side masks the secrets that it knew of."""
    first, *rest = masked.split(MASK)
    if not rest or not text.startswith(first):
        return False
    place = len(first)
    for part in rest[:-1]:
        if (place := text.find(part, place)) < 0:
            return False
        place += len(part)
    return text.endswith(rest[-1], place)


def _same_moment(theirs: str, ours: str) -> bool:
    """A date that is no template is recorded as Python prints it, with a space for the T."""
    return bool(re.fullmatch(r"\d{4}-\d\d-\d\d [\d:.+-]+", theirs)) and theirs.replace(" ", "T") == ours


def _text(value: Any, name: str) -> str:
    value = redact(value, name)
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, sort_keys=True)


def _around_difference(*texts: str) -> list[str]:
    """Of long texts, the part where they first differ."""
    same = sum(1 for _ in takewhile(lambda letters: len(set(letters)) == 1, zip(*texts, strict=False)))
    start = max(same - _LONGEST_SHOWN // 2, 0)
    end = start + _LONGEST_SHOWN
    return ["..." * bool(start) + text[start:end] + "..." * (len(text) > end) for text in texts]
