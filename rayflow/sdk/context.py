"""The context of the running task, and how a user's function is given the parts that it asks for."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Collection, Mapping
from types import FunctionType
from typing import Any, NamedTuple

from rayflow.sdk.exceptions import AirflowException

Context = dict[str, Any]

CONTEXT_KEYS = frozenset(
    """
    conf conn dag dag_run data_interval_end data_interval_start ds ds_nodash exception execution_date
    asset_state_store partition_date partition_key task_state_store
    expanded_ti_count inlet_events inlets logical_date macros map_index_template next_ds next_ds_nodash
    next_execution_date outlet_events outlets params prev_data_interval_end_success
    prev_data_interval_start_success prev_ds prev_ds_nodash prev_end_date_success prev_execution_date
    prev_execution_date_success prev_start_date_success reason run_id task task_instance task_instance_key_str
    task_reschedule_count templates_dict test_mode ti tomorrow_ds tomorrow_ds_nodash triggering_asset_events
    triggering_dataset_events try_number ts ts_nodash ts_nodash_with_tz var yesterday_ds yesterday_ds_nodash
    """.split()  # noqa: SIM905
)
"""The names, in either version, that a `@task` function may take without being passed them."""

# Not a context variable: threads that a task starts must see it too.
running: list[Context] = []


def get_current_context() -> Context:
    """The context of the running task: `ds`, `params`, `ti`, `dag_run` and the rest."""
    if not running:
        raise AirflowException("get_current_context() works only inside a running task")
    return running[-1]


def running_instance() -> Any:
    """Not read from the context's keys, since a task's own arguments may take the place of those."""
    return getattr(running[-1], "instance", None) if running else None


def running_run() -> Any:
    return getattr(running[-1], "run", None) if running else None


class ParsingContext(NamedTuple):
    dag_id: str | None = None
    task_id: str | None = None


def get_parsing_context() -> ParsingContext:
    """Always empty, which asks a file for all of its DAGs: one load serves every task of a run."""
    return ParsingContext()


def context_variables(context: Mapping[str, Any]) -> dict[str, str]:
    """The `AIRFLOW_CTX_*` variables that tell a subprocess which task it is part of."""
    instance = context["task_instance"]
    task = instance.task
    date_name = "EXECUTION_DATE" if task.dag.dialect.execution_date_keys else "LOGICAL_DATE"
    values = {
        "DAG_ID": instance.dag_id,
        "TASK_ID": instance.task_id,
        "DAG_RUN_ID": instance.run_id,
        "TRY_NUMBER": str(instance.try_number),
        "DAG_OWNER": task.owner,
        "DAG_EMAIL": task.email if isinstance(task.email, str) else ",".join(map(str, task.email or ())),
        date_name: context.get("ts"),
    }
    return {f"AIRFLOW_CTX_{name}": str(value) for name, value in values.items() if value}


class Parameters(NamedTuple):
    """What a function can be passed. It is worked out when the DAG loads, since `inspect` is slow."""

    positional: tuple[str, ...]
    named: tuple[str, ...]
    takes_any: bool

    @classmethod
    def of(cls, function: Callable[..., Any]) -> Parameters:
        if type(function) is FunctionType and not vars(function):  # Nothing overrides its signature.
            code = function.__code__
            names, ordered = code.co_varnames, code.co_argcount
            named = names[code.co_posonlyargcount : ordered + code.co_kwonlyargcount]
            return cls(names[:ordered], named, bool(code.co_flags & inspect.CO_VARKEYWORDS))
        try:
            parameters = inspect.signature(function).parameters.values()
        except ValueError:
            # Some built-in functions have no signature. They get only what the user passes.
            return cls((), (), False)
        return cls(
            tuple(p.name for p in parameters if p.kind in (p.POSITIONAL_ONLY, p.POSITIONAL_OR_KEYWORD)),
            tuple(p.name for p in parameters if p.kind in (p.POSITIONAL_OR_KEYWORD, p.KEYWORD_ONLY)),
            any(p.kind is p.VAR_KEYWORD for p in parameters),
        )

    def select(self, args: Collection[Any], offered: Mapping[str, Any]) -> dict[str, Any]:
        """Those of `offered` that the function takes by name, beside `args`."""
        chosen = dict(offered) if self.takes_any else {n: offered[n] for n in self.named if n in offered}
        for name in self.positional[: len(args)]:
            chosen.pop(name, None)
        return chosen


def determine_kwargs(
    func: Callable[..., Any], args: Collection[Any], kwargs: Mapping[str, Any]
) -> dict[str, Any]:
    """Those of `kwargs` that `func` takes by name, beside `args`."""
    return Parameters.of(func).select(args, kwargs)
