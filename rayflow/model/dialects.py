"""The one table of what a DAG file means in Airflow 2, in Airflow 3 and in rayflow's own spelling."""

from enum import StrEnum

from msgspec import Struct
from msgspec.structs import replace


class AirflowVersion(StrEnum):
    TWO = "2"
    THREE = "3"
    NATIVE = "native"
    """`from rayflow import ...`: Airflow 3's meaning, but a manual run has a date and no value is dropped."""


class Dialect(Struct, frozen=True, kw_only=True):
    daily_by_default: bool
    """A DAG with no `schedule` argument runs every day, rather than never."""
    catchup_by_default: bool
    data_intervals: bool
    """A cron string or a timedelta schedules intervals that run at their end, rather than instants."""
    run_id_from_logical_date: bool
    """A scheduled run is named for its logical date, rather than for `run_after`."""
    manual_run_has_date: bool
    asset_run_has_date: bool
    max_active_tasks_spans_runs: bool
    deferred_counts_as_active: bool
    """Deferred tasks count towards `max_active_tis_per_dag`."""
    teardown_waits_for_scope: bool
    """A teardown waits for every task between its setups and itself, not just for its own upstream tasks."""
    pull_searches_run: bool
    """`xcom_pull` with no `task_ids` looks at every task of the run, rather than at the caller."""
    pull_unwraps_single: bool
    """`xcom_pull` of a mapped task with one instance gives the value, rather than a list of one."""
    pull_pads_missing: bool
    """`xcom_pull` of several tasks gives `None` for one that pushed nothing, rather than leaving it out."""
    pull_ignores_default: bool
    """`xcom_pull` with no `map_indexes` gives `None` for what is missing, whatever its `default`."""
    pull_allows_any_key: bool
    execution_date_keys: bool
    """The context has `execution_date`, `next_ds` and their kin."""
    ignore_file_is_regexp: bool
    tags_are_a_set: bool
    group_unwraps_single: bool
    """A task after a mapped group gets the value itself, not a list, if only one instance gave one."""
    group_needs_open_dag: bool
    """A task with no `dag=` joins the open task group only inside `with DAG(...)`."""
    empty_group_passes_edges: bool
    """An edge from a task group with no tasks starts at what is before the group, rather than nowhere."""
    skipping_drops_output: bool
    """An unmapped branch or short circuit that skips some task stores no return value."""
    skip_spares_ended: bool
    """A branch or short circuit does not turn a task that has already run into a skipped one."""
    branch_reaches_expanded: bool
    """A branch skips a mapped task that it did not choose even if that has been expanded already."""
    judges_by_task_id: bool
    """The scheduler looks at a run's tasks in the order of their ids, rather than in that of their rows."""
    exit_zero_fails: bool
    """`sys.exit(0)` in a task fails it, rather than ending it well."""
    empty_reduce_is_sequence: bool
    """The output of a mapped task that returned nothing is an empty sequence, rather than `None`."""
    new_task_has_no_past: bool
    """`ignore_first_depends_on_past` is on unless a task turns it off."""
    links_are_stored: bool
    """An operator's extra links are stored as XComs when it has run."""
    delta_has_own_setting: bool
    """A timedelta schedule follows `create_delta_data_intervals`, rather than the setting for cron."""


_AIRFLOW_3 = Dialect(
    daily_by_default=False,
    catchup_by_default=False,
    data_intervals=False,
    run_id_from_logical_date=False,
    manual_run_has_date=False,
    asset_run_has_date=False,
    max_active_tasks_spans_runs=False,
    deferred_counts_as_active=True,
    teardown_waits_for_scope=True,
    pull_searches_run=False,
    pull_unwraps_single=True,
    pull_pads_missing=True,
    pull_ignores_default=True,
    pull_allows_any_key=False,
    execution_date_keys=False,
    ignore_file_is_regexp=False,
    tags_are_a_set=True,
    group_unwraps_single=True,
    group_needs_open_dag=True,
    empty_group_passes_edges=True,
    skipping_drops_output=True,
    skip_spares_ended=True,
    branch_reaches_expanded=True,
    judges_by_task_id=True,
    exit_zero_fails=True,
    empty_reduce_is_sequence=True,
    new_task_has_no_past=False,
    links_are_stored=True,
    delta_has_own_setting=False,
)

DIALECTS = {
    # Every row is a difference between the two versions, so Airflow 2 is the opposite in each.
    AirflowVersion.TWO: Dialect(**{row: not getattr(_AIRFLOW_3, row) for row in Dialect.__struct_fields__}),
    AirflowVersion.THREE: _AIRFLOW_3,
    AirflowVersion.NATIVE: replace(
        _AIRFLOW_3,
        manual_run_has_date=True,
        group_unwraps_single=False,
        skipping_drops_output=False,
        pull_ignores_default=False,
    ),
}


def version_from_setting(value: object) -> AirflowVersion | None:
    """Read an `airflow_version` setting, which TOML gives as a number and a variable as text."""
    if value is None:
        return None
    if str(value) not in (AirflowVersion.TWO, AirflowVersion.THREE):
        raise ValueError("it should be 2 or 3")
    return AirflowVersion(str(value))
