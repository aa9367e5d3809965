"""What a task that has returned leaves behind: its XComs, and the length that others are mapped over."""

from collections.abc import Mapping, Sequence
from typing import Any

from rayflow.model.values import RETURN_VALUE, Value, XCom
from rayflow.sdk import xcom
from rayflow.sdk.blobs import Inline, Packer
from rayflow.sdk.exceptions import UnmappableXComTypePushed, XComForMappingNotPushed
from rayflow.sdk.task_instance import TaskInstance
from rayflow.sdk.upstream import map_items
from rayflow.worker.failures import describe_failure, show, storable


def store_result(instance: TaskInstance, result: Any) -> tuple[dict[str, Value], int | None]:
    task = instance.task
    is_dropped = instance.skips and not instance.is_mapped and task.dag.dialect.skipping_drops_output
    if is_dropped or not task.do_xcom_push:
        result = None
    length = _length(instance, result)
    parts = dict(instance.final_xcoms)
    if result is not None:
        if task.multiple_outputs:
            if not isinstance(result, Mapping) or not all(isinstance(key, str) for key in result):
                raise TypeError(
                    f"a task with multiple_outputs must return a dict with text keys, not {result!r:.200}"
                )
            parts.update(result)
        parts[RETURN_VALUE] = result
    if not parts:
        return {}, length
    with Packer() as packer:
        stored = _write(instance, parts, packer)
        if length is not None:
            stored |= map_items(result, stored[RETURN_VALUE], packer)
    return stored, length


def store_links(instance: TaskInstance) -> dict[str, Value]:
    """Airflow 3 keeps each extra link as an XCom. One that cannot be made does not fail the task."""
    task = instance.task
    links: dict[str, Value] = {}
    for link in task.operator_extra_links if task.dag.dialect.links_are_stored else ():
        try:
            url = link.get_link(operator=task, ti_key=instance.key)
            links |= _write(instance, {link.xcom_key: url}, Inline())
        except Exception as error:
            show(f"The link {type(link).__name__} failed:\n{describe_failure(error)[1]}")
    return links


def _write(instance: TaskInstance, parts: Mapping[str, Any], packer: Packer) -> dict[str, Value]:
    key, ready = instance.record.key, instance.task.stored_result
    stored = {
        storable(name): ready if ready and name == RETURN_VALUE else xcom.write(key, name, value, packer)
        for name, value in parts.items()
    }
    if not instance.task.expansions:
        for name, value in stored.items():
            instance.upstream.remember(XCom(key, name, value))
    return stored


def _length(instance: TaskInstance, result: Any) -> int | None:
    task = instance.task
    if task.task_id not in task.dag.mapped_over or task.expansions:
        return None
    if result is None:
        raise XComForMappingNotPushed("another task is mapped over this one, which stored no return value")
    if isinstance(result, str | bytes | bytearray) or not isinstance(result, Sequence | dict):
        raise UnmappableXComTypePushed(
            f"another task is mapped over this one, so it must return a list or a dict, not {result!r:.200}"
        )
    return len(result)
