"""How a task instance reads XComs: from what travelled with it if it can, and else from the scheduler."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from rayflow.model.keys import TaskKey
from rayflow.model.requests import GetItem, GetLength, GetXComs
from rayflow.model.spec import Input
from rayflow.model.values import MAP_ITEMS, RETURN_VALUE, Value, XCom
from rayflow.sdk import channel, values, xcom
from rayflow.sdk.blobs import Packer
from rayflow.sdk.exceptions import XComNotFound

if TYPE_CHECKING:
    from rayflow.sdk.operator import BaseOperator


class Upstream:
    def __init__(self, key: TaskKey, inputs: Mapping[Input, tuple[XCom, ...]]) -> None:
        self._run = key.run
        self._known = dict(inputs)
        self._lengths: dict[str, int] = {}

    def remember(self, own: XCom) -> None:
        """Let the task read its own result, which is not committed until it has ended."""
        self._known[Input(own.task.task_id, own.key)] = (own,)

    def fetch(self, request: GetXComs) -> list[XCom]:
        """The XComs that match. Where prior runs are searched, each task's are from its latest run."""
        wanted = [Input(task_id, request.key or "") for task_id in dict.fromkeys(request.task_ids or ())]
        is_local = request.run == self._run and not request.include_prior_dates
        if wanted and is_local and all(one in self._known for one in wanted):
            indexes = request.map_indexes
            known = (found for one in wanted for found in self._known[one])
            return [found for found in known if indexes is None or found.task.map_index in indexes]
        return xcom.fetch(request)

    def values(self, task_id: str, key: str, indexes: tuple[int, ...] | None) -> list[Any]:
        request = GetXComs(self._run, (str.__str__(task_id),), str.__str__(key), indexes)
        return [xcom.read(found) for found in self.fetch(request)]

    def length(self, task: BaseOperator) -> int:
        """How many items there are to map over."""
        task_id = str.__str__(task.task_id)
        if task_id not in self._lengths:
            self._lengths[task_id] = channel.ask(GetLength(self._run, task_id))
        return self._lengths[task_id]

    def item(self, task: BaseOperator, index: int) -> Any:
        task_id = str.__str__(task.task_id)
        # Only the user's backend can open what it stored, so it must give the whole.
        if not task.expansions and (xcom.backend() or Input(task_id, RETURN_VALUE) in self._known):
            for whole in self.values(task_id, RETURN_VALUE, None):
                return items_of(whole)[index]
        elif (value := channel.ask(GetItem(self._run, task_id, index))) is not None:
            source = TaskKey(self._run.dag_id, self._run.run_id, task_id)
            return xcom.read(XCom(source, RETURN_VALUE, value))
        raise XComNotFound(f"task {task_id!r} no longer has an item {index} to map over; clear that task too")


def items_of(result: Any) -> Any:
    """A dict is mapped over as its pairs."""
    return list(result.items()) if isinstance(result, Mapping) else result


def map_items(result: Any, stored: Value, packer: Packer) -> dict[str, Value]:
    """What the scheduler needs beside a stored result to hand out its items one by one."""
    if xcom.backend() or stored.data.startswith(b"["):
        return {}
    pairs = isinstance(result, Mapping)
    items = [(values.key_text(key), item) for key, item in result.items()] if pairs else list(result)
    return {MAP_ITEMS: values.encode(items, packer)}
