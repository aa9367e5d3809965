"""`@task(cache=...)`: a task that is not run again for code and inputs that it has already seen."""

import inspect
from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from typing import Any, Literal

from rayflow.model.entries import CACHE_HIT, CacheScope, GetEntry, PutEntry
from rayflow.model.errors import RayflowError
from rayflow.model.values import Value
from rayflow.sdk import channel, values, xcom
from rayflow.sdk.blobs import Packer
from rayflow.sdk.context import Parameters, running_instance
from rayflow.sdk.decorators.operators import OPERATORS, _PythonDecoratedOperator
from rayflow.sdk.fingerprints import Fingerprint, UnreadableError
from rayflow.sdk.operator import BaseOperator
from rayflow.sdk.ray_options import read_placement

_DOORS = frozenset(
    """
    asset_state_store conf conn dag dag_run inlet_events outlet_events task task_instance task_state_store ti
    triggering_asset_events triggering_dataset_events var
    """.split()  # noqa: SIM905
)
"""The keys of the context through which a function can read or change what is not among its arguments."""


def check(operator_class: type[BaseOperator], function: Callable[..., Any], cache: object) -> None:
    """Refuse at load what a cache would get wrong."""
    name = getattr(function, "__name__", function)
    if cache is not True and not (isinstance(cache, timedelta) and cache > timedelta(0)):
        raise ValueError(
            f"task {name!r}: cache is {cache!r}; give True, or a timedelta for how long it holds"
        )
    if operator_class is not OPERATORS["python"] or inspect.isgeneratorfunction(function):
        raise ValueError(f"task {name!r}: only a plain @task that returns its result can have a cache")
    parameters = Parameters.of(function)
    for door in ["**kwargs"] if parameters.takes_any else sorted(_DOORS.intersection(parameters.named)):
        raise ValueError(
            f"task {name!r} has a cache, which cannot tell what it does through the context's {door}; "
            "pass it the values that it needs, under other names"
        )


class CachedOperator(_PythonDecoratedOperator):
    def __init__(self, *, cache: Literal[True] | timedelta, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.cache = cache

    def execute_callable(self) -> Any:
        instance = running_instance()
        if instance is None:  # A user's test has called `execute`.
            return super().execute_callable()
        environment = read_placement(self.ray_options, self.executor_config, self.queue).resources.runtime_env
        try:
            key = Fingerprint(self.python_callable, self.op_args, self.op_kwargs, environment).text
        except UnreadableError as error:
            self.log.warning("The cache is not used: %s", error)
            return super().execute_callable()
        scope = CacheScope(instance.dag_id, instance.task_id)
        # A person who clears a task wants it run, and a retry has had its miss.
        if instance.try_number == 1 and (hit := self._recall(scope, key)):
            return hit[0]
        result = super().execute_callable()
        with Packer() as packer:
            value = values.encode(result, packer)
        expires_at = datetime.now(UTC) + self.cache if isinstance(self.cache, timedelta) else None
        channel.ask(PutEntry(scope, key, value, expires_at))
        self._reuse(value)
        return result

    def _recall(self, scope: CacheScope, key: str) -> tuple[Any] | None:
        entry = channel.ask(GetEntry(scope, key))
        if entry is None or (self.cache is not True and entry.stored_at + self.cache <= datetime.now(UTC)):
            self.log.info("The cache has no result for this code and these inputs")
            return None
        try:
            result = values.decode(entry.value)
        except RayflowError as error:
            self.log.warning("The cached result cannot be read, so it is made again: %s", error)
            return None
        made_at = entry.stored_at.astimezone(UTC)
        self.success_cause = (
            f"{CACHE_HIT}: it was not run, and has its result of {made_at:%Y-%m-%d %H:%M:%S} UTC"
        )
        self.log.info("%s", self.success_cause)
        self._reuse(entry.value)
        return (result,)

    def _reuse(self, value: Value) -> None:
        """So a large result is not written a second time."""
        if xcom.backend() is None:
            self.stored_result = value
