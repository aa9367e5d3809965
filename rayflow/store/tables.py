"""The schema. A record's fields are its table's columns, by name. Every change here needs a migration."""

from typing import Any

from sqlalchemy import (
    BigInteger,
    Boolean,
    Column,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    Table,
    Text,
    false,
    text,
)

from rayflow.store.columns import Choice, Instant, Json, Serial, Words, XComKey

metadata = MetaData()

# Queries repeat these word for word, so that SQLite sees that a partial index serves them.
RUN_IS_ACTIVE = text("dag_run.state IN ('queued', 'running')")
LAUNCH_IS_OPEN = text("launch.state <> 'ended'")
EVENT_IS_QUEUED = text("asset_delivery.run_id IS NULL")
COMMAND_IS_PENDING = text("NOT command.finished")


def _key(name: str, kind: Any) -> Column[Any]:
    return Column(name, kind, primary_key=True, autoincrement=False)


def _required(name: str, kind: Any) -> Column[Any]:
    return Column(name, kind, nullable=False)


def _task_key(column: Any = _key) -> list[Column[Any]]:
    return [*(column(name, Text) for name in ("dag_id", "run_id", "task_id")), column("map_index", Integer)]


def _value() -> list[Column[Any]]:
    # A small value is in `data`; a large one is kept elsewhere, under `digest`. Either may name a `blob`.
    places = Column("data", LargeBinary), Column("digest", Text), Column("blob", Text)
    return [_key("key", XComKey), _required("codec", Words), _required("size", BigInteger), *places]


def _entry() -> list[Column[Any]]:
    return [*_value(), _required("stored_at", Instant), Column("expires_at", Instant)]


def _partial_index(name: str, column: str, condition: Any) -> Index:
    return Index(name, column, sqlite_where=condition, postgresql_where=condition)


content = Table("content", metadata, _key("digest", Text), _required("data", LargeBinary))

bundle = Table(
    "bundle", metadata, _key("bundle_id", Text), _required("origin", Text), _required("files", Json)
)

dag_version = Table(
    "dag_version",
    metadata,
    _key("version_id", Text),
    _required("dag_id", Text),
    _required("bundle_id", Text),
    _required("code", Json),
    _required("spec", Json),
    _required("created_at", Instant),
    Index("dag_version_by_dag", "dag_id", "created_at"),
)

dag_run = Table(
    "dag_run",
    metadata,
    _key("dag_id", Text),
    _key("run_id", Text),
    _required("version_id", Text),
    _required("airflow_version", Choice),
    _required("run_type", Choice),
    _required("state", Choice),
    _required("run_after", Instant),
    Column("logical_date", Instant),
    Column("data_interval_start", Instant),
    Column("data_interval_end", Instant),
    _required("conf", Json),
    Column("queued_at", Instant),
    Column("start_date", Instant),
    Column("end_date", Instant),
    _required("clear_number", Integer),
    _required("cancelled", Boolean),
    _required("cause", Words),
    Column("caller", Words),
    Column("partition_key", Words),
    _required("ends_as", Choice),
    Column("backfill_id", BigInteger),
    _required("alerts", Json),
    Index("dag_run_by_time", "dag_id", "run_after"),
    Index("dag_run_by_logical_date", "dag_id", "logical_date", "run_after"),
    _partial_index("dag_run_active", "run_after", RUN_IS_ACTIVE),
)

task_instance = Table(
    "task_instance",
    metadata,
    *_task_key(),
    Column("state", Choice),
    _required("try_number", Integer),
    _required("max_tries", BigInteger),
    Column("start_date", Instant),
    Column("end_date", Instant),
    Column("due_at", Instant),
    Column("output_length", BigInteger),
    _required("has_output", Boolean),
    _required("skips", Json),
    _required("cause", Words),
    Column("map_label", Words),
    _required("earlier_tries", Json),
)

task_try = Table(
    "task_try",
    metadata,
    *_task_key(),
    _key("try_number", Integer),
    _required("state", Choice),
    Column("start_date", Instant),
    _required("end_date", Instant),
    _required("cause", Words),
    _required("traceback", Words),
    _required("rendered", Words),
)

wait = Table(
    "wait", metadata, *_task_key(), _required("asks_a_person", Boolean), _required("sealed", LargeBinary)
)

launch = Table(
    "launch",
    metadata,
    _key("job_id", BigInteger),
    *_task_key(_required),
    _required("try_number", Integer),
    _required("state", Choice),
    _required("sent_at", Instant),
    Column("granted_at", Instant),
    Column("ended_at", Instant),
    _required("node", Words),
    _required("resent", Integer),
    Index("launch_by_task", "dag_id", "run_id", "task_id", "map_index"),
    _partial_index("launch_open", "job_id", LAUNCH_IS_OPEN),
)

call = Table(
    "call",
    metadata,
    _key("job_id", BigInteger),
    _required("version_id", Text),
    _required("question", Json),
    _required("resent", Integer),
)

VALUE_COLUMNS = ("codec", "size", "data", "digest", "blob")

xcom = Table("xcom", metadata, *_task_key(), *_value())

task_state = Table("task_state", metadata, *_task_key(), *_entry(), _required("until_success", Boolean))

asset_state = Table("asset_state", metadata, _key("name", Words), *_entry())

cached_result = Table(
    "cached_result",
    metadata,
    _key("dag_id", Text),
    _key("task_id", Text),
    *_entry(),
    _required("used_at", Instant),
)

WITH_VALUES = (xcom, task_state, asset_state, cached_result)

note = Table("note", metadata, *_task_key(), _required("text", Words))

value_chunk = Table(
    "value_chunk",
    metadata,
    _key("digest", Text),
    _key("start", BigInteger),
    _required("data", LargeBinary),
    _required("stored_at", Instant),
)

transition = Table(
    "transition",
    metadata,
    Column("id", Serial, primary_key=True),
    _required("at", Instant),
    _required("dag_id", Text),
    _required("run_id", Text),
    Column("task_id", Text),
    _required("map_index", Integer),
    _required("try_number", Integer),
    Column("state", Choice),
    _required("cause", Words),
    # Stands for the other columns, so that a commit that is sent twice adds its lines once.
    _required("fingerprint", BigInteger),
    Index("transition_once", "at", "fingerprint", unique=True),
    Index("transition_by_run", "dag_id", "run_id", "id"),
    sqlite_autoincrement=True,
)

command = Table(
    "command",
    metadata,
    Column("id", Serial, primary_key=True),
    _required("created_at", Instant),
    _required("body", Json),
    _required("finished", Boolean),
    Column("error", Words),
    # A command that is added again with the same token is the same command.
    Column("token", Text),
    Index("command_once", "token", unique=True),
    _partial_index("command_pending", "id", COMMAND_IS_PENDING),
    sqlite_autoincrement=True,
)

log_chunk = Table(
    "log_chunk",
    metadata,
    *_task_key(),
    _key("try_number", Integer),
    _key("job_id", BigInteger),
    _key("start", BigInteger),
    _required("data", LargeBinary),
)

pool = Table(
    "pool",
    metadata,
    _key("name", Text),
    _required("slots", Integer),
    Column("description", Words),
    _required("include_deferred", Boolean),
)

dag_file = Table(
    "dag_file",
    metadata,
    _key("path", Words),
    _required("loaded_at", Instant),
    _required("error", Words),
    _required("details", Words),
    _required("version_is_open", Boolean),
)

dag = Table(
    "dag",
    metadata,
    _key("dag_id", Text),
    _required("file", Words),
    _required("version_id", Text),
    Column("airflow_version", Choice),
    _required("present", Boolean),
    _required("paused", Boolean),
    _required("cause", Words),
    _required("last_run", Json),
    _required("next_run", Json),
    _required("hold", Words),
    _required("read_as", Choice),
    _required("schedule", Json),
    _required("max_active_runs", BigInteger),
    _required("max_consecutive_failed_runs", BigInteger),
    _required("allowed_run_types", Json),
    _required("assets", Json),
    _required("pools", Json),
    Column("was_unpaused", Boolean, nullable=False, server_default=false()),
)

backfill = Table(
    "backfill",
    metadata,
    _key("backfill_id", BigInteger),
    _required("request", Json),
    _required("last", Json),
    _required("started_runs", Integer),
    Column("ended_at", Instant),
    _required("cause", Words),
)

asset_event = Table(
    "asset_event",
    metadata,
    _key("event_id", BigInteger),
    _required("name", Words),
    _required("uri", Words),
    _required("at", Instant),
    _required("event", Json),
    Index("asset_event_by_name", "name", "event_id"),
    Index("asset_event_by_uri", "uri", "event_id"),
)

asset_alias = Table("asset_alias", metadata, _key("alias", Words), _key("event_id", BigInteger))

asset_delivery = Table(
    "asset_delivery",
    metadata,
    _key("dag_id", Text),
    _key("event_id", BigInteger),
    _key("partition_key", Text),
    Column("run_id", Text),
    Index("asset_delivery_by_run", "dag_id", "run_id"),
    Index("asset_delivery_by_event", "event_id"),
    _partial_index("asset_delivery_queued", "event_id", EVENT_IS_QUEUED),
)

secret = Table(
    "secret",
    metadata,
    _key("kind", Text),
    _key("key", Text),
    _required("encrypted", LargeBinary),
    Column("description", Text),
    _required("revision", BigInteger),
)

service = Table(
    "service",
    metadata,
    _key("name", Text),
    _required("kind", Text),
    _required("node", Text),
    _required("pid", Integer),
    _required("machine", Words),
    _required("expires_at", BigInteger),
    Column("figures", Text),
)

leader = Table(
    "leader",
    metadata,
    _key("id", Integer),
    _required("generation", BigInteger),
    Column("name", Text),
    _required("node", Text),
    _required("pid", Integer),
    # Milliseconds since 1970, by the database's clock.
    _required("expires_at", BigInteger),
    # Grows with each commit of the generation.
    _required("last_commit", BigInteger),
)

OF_A_RUN = (
    note,
    task_instance,
    task_try,
    wait,
    launch,
    xcom,
    task_state,
    transition,
    log_chunk,
    asset_delivery,
    dag_run,
)
"""The tables whose rows go when their run does."""
OF_A_DAG = (dag, cached_result, *OF_A_RUN)
