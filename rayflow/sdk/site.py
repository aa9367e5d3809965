"""The settings of the user's `airflow.cfg` that change what a DAG file means."""

import functools
from datetime import timedelta
from typing import Any, NamedTuple

from rayflow.sdk.configuration import conf

_CATCHUP = ("scheduler", "catchup_by_default")


class Site(NamedTuple):
    """Read once for each DAG, so that neither its tasks nor its attempts pay for it. `None` is unset."""

    catchup: bool | None
    cron_intervals: bool | None
    delta_intervals: bool | None
    conf_overrides_params: bool
    xcom_backend: str
    max_active_tasks: int
    max_active_runs: int
    max_consecutive_failed_runs: int
    task_defaults: dict[str, Any]


def read_site() -> Site:
    return _default_site() if conf.is_untouched() else _read()


def _read() -> Site:
    backend = conf.get("core", "xcom_backend", fallback="")
    is_airflows_own = backend.startswith("airflow.") and backend.endswith(".BaseXCom")
    timeout = conf.get("core", "default_task_execution_timeout", fallback="")
    return Site(
        catchup=conf.getboolean(*_CATCHUP) if conf.is_set(*_CATCHUP) else None,
        cron_intervals=conf.getboolean("scheduler", "create_cron_data_intervals", fallback=None),
        delta_intervals=conf.getboolean("scheduler", "create_delta_data_intervals", fallback=None),
        conf_overrides_params=conf.getboolean("core", "dag_run_conf_overrides_params", fallback=True),
        xcom_backend="" if is_airflows_own else backend,
        max_active_tasks=conf.getint("core", "max_active_tasks_per_dag", fallback=16),
        max_active_runs=conf.getint("core", "max_active_runs_per_dag", fallback=16),
        max_consecutive_failed_runs=conf.getint(
            "core", "max_consecutive_failed_dag_runs_per_dag", fallback=0
        ),
        task_defaults={
            "retries": conf.getint("core", "default_task_retries", fallback=0),
            "retry_delay": conf.getfloat("core", "default_task_retry_delay", fallback=300),
            "execution_timeout": timedelta(seconds=float(timeout)) if timeout else None,
            "weight_rule": conf.get("core", "default_task_weight_rule", fallback="downstream"),
            "owner": conf.get("operators", "default_owner", fallback="airflow"),
        },
    )


_default_site = functools.cache(_read)


def set_base_url(url: str) -> None:
    """Under the name of each Airflow, since DAG code reads those to make links of its own."""
    for section in ("api", "webserver"):
        conf.set(section, "base_url", url)


def base_url() -> str:
    """Where people reach the web UI."""
    url = conf.get("api", "base_url", fallback="") or conf.get("webserver", "base_url", fallback="")
    return str(url or "http://localhost:8080").rstrip("/")
