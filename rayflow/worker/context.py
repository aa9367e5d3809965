"""Building the context that a task, its templates and its callbacks see."""

from collections.abc import Callable
from datetime import date, timedelta
from typing import Any

from rayflow.sdk import macros
from rayflow.sdk.asset_events import InletEvents, OutletEvents, TriggeringEvents
from rayflow.sdk.configuration import conf
from rayflow.sdk.connections import ConnectionAccessor
from rayflow.sdk.context import Context
from rayflow.sdk.dag_run import DagRun
from rayflow.sdk.lazy_context import LazyContext
from rayflow.sdk.mapping.expansions import combinations
from rayflow.sdk.params import ParamsDict
from rayflow.sdk.state_stores import AssetStateStores, TaskStateStore
from rayflow.sdk.task_instance import TaskInstance
from rayflow.sdk.timetables.base import DataInterval
from rayflow.sdk.variables import VariableAccessor

Later = dict[str, Callable[[], Any]]


_IN_BOTH: Context = {"macros": macros, "task_reschedule_count": 0, "conn": ConnectionAccessor()}
_IN_2: Context = {"expanded_ti_count": None, "test_mode": False, "conf": conf}
_IN_3: Context = {"task_state_store": TaskStateStore(), "asset_state_store": AssetStateStores()}
_VARIABLES = {"json": VariableAccessor(True), "value": VariableAccessor(False)}
_DAY = timedelta(days=1)


def run_context(run: DagRun) -> Context:
    """The part of the context that is the same for every task of a run."""
    context = LazyContext(*_run_keys(run))
    context.run = run
    return context


def task_context(instance: TaskInstance, *, check_params: bool = True) -> Context:
    """Raises `ParamValidationError` if `check_params` and the run's conf does not fit the params."""
    task, run = instance.task, instance.dag_run
    known, later = _run_keys(run)
    known.update(
        task_keys(instance, check_params),
        ti=instance,
        task_instance=instance,
        task_instance_key_str=f"{run.dag_id}__{task.task_id}__{known.get('ds_nodash', run.run_id)}",
    )
    if task.expansions and "expanded_ti_count" in known:
        del known["expanded_ti_count"]
        later["expanded_ti_count"] = lambda: combinations(task.expansions, instance)
    context = LazyContext(known, later)
    context.run, context.instance = run, instance
    return context


def task_keys(instance: TaskInstance, check_params: bool) -> Context:
    """Those that change when a mapped task becomes the operator for its item."""
    task = instance.task
    return {
        "task": task,
        "inlets": task.inlets,
        "outlets": task.outlets,
        "inlet_events": InletEvents(task.inlets),
        "outlet_events": OutletEvents(task.outlets),
        "map_index_template": task.map_index_template,
        "params": read_params(instance.dag_run, task.params, check_params),
    }


def read_params(run: DagRun, own: Any, check: bool) -> dict[str, Any]:
    overrides = run.record.conf and run.dag.site.conf_overrides_params
    if not (run.dag.params or own or overrides):
        return {}
    params = ParamsDict(run.dag.params)
    params.merge(own)
    given = run.conf if overrides else {}
    return params.validate(given) if check else params.dump() | given


def _run_keys(run: DagRun) -> tuple[Context, Later]:
    known = _IN_BOTH | {"dag": run.dag, "dag_run": run, "run_id": run.run_id, "var": _VARIABLES.copy()}
    later = _of_last_success(run, "start_date", "end_date")
    is_old = run.dialect.execution_date_keys
    events = TriggeringEvents(run.record, by_uri=is_old)
    if is_old:
        known.update(_IN_2, triggering_dataset_events=events)
    else:
        known.update(_IN_3, triggering_asset_events=events, partition_key=run.partition_key)
        known["partition_date"] = run.partition_date
    if run.logical_date is not None:
        known.update(_dates(run))
        later |= _of_last_success(run, "data_interval_start", "data_interval_end")
        if is_old:
            known["execution_date"] = run.logical_date
            later |= _of_last_success(run, "execution_date") | _neighbours(run, known)
    return known, later


def _of_last_success(run: DagRun, *names: str) -> Later:
    def reader(name: str) -> Callable[[], Any]:
        return lambda: getattr(run.previous_success, name, None)

    return {f"prev_{name}_success": reader(name) for name in names}


def _dates(run: DagRun) -> Context:
    at = run.record.logical_date
    assert at is not None and run.logical_date is not None
    ts = (at if not at.utcoffset() else run.logical_date).isoformat()
    compact = ts.replace("-", "").replace(":", "")
    return {
        "logical_date": run.logical_date,
        "data_interval_start": run.data_interval_start,
        "data_interval_end": run.data_interval_end,
        "ds": ts[:10],
        "ds_nodash": compact[:8],
        "ts": ts,
        "ts_nodash": compact[:15],
        "ts_nodash_with_tz": compact,
    }


def _neighbours(run: DagRun, known: Context) -> Later:
    """Airflow 2's dates around the run. One that was started by hand is its own previous and next run."""
    at = known["logical_date"]

    def following() -> Any:
        interval = DataInterval(run.data_interval_start or at, run.data_interval_end or at)
        return getattr(run.dag.next_dagrun_info(interval, restricted=False), "logical_date", None)

    days: Later = {
        "next": lambda: at if run.external_trigger else following(),
        "prev": lambda: at if run.external_trigger else run.dag.previous_schedule(at),
        "yesterday": lambda: date.fromisoformat(known["ds"]) - _DAY,
        "tomorrow": lambda: date.fromisoformat(known["ds"]) + _DAY,
    }
    later = {"next_execution_date": days["next"], "prev_execution_date": days["prev"]}
    for name, day in days.items():
        later[f"{name}_ds"] = _written(day, "%Y-%m-%d")
        later[f"{name}_ds_nodash"] = _written(day, "%Y%m%d")
    return later


def _written(find: Callable[[], Any], layout: str) -> Callable[[], str | None]:
    return lambda: (day := find()) and day.strftime(layout)
