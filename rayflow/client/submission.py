"""Starting a manual run."""

import json
import secrets
from collections.abc import Mapping
from datetime import UTC, date, datetime
from typing import TYPE_CHECKING, Any

from msgspec.structs import replace

from rayflow.client.dates import to_utc
from rayflow.client.on_cluster import ClusterSession, session_for_runs
from rayflow.client.run import Run
from rayflow.client.session import Session
from rayflow.model.code import DagVersion, Shipment
from rayflow.model.commands import TriggerRun
from rayflow.model.dialects import DIALECTS
from rayflow.model.errors import RayflowError
from rayflow.model.keys import LONGEST_RUN_ID, RunKey, is_run_id
from rayflow.services.callers import Caller, Callers
from rayflow.services.params import check_params
from rayflow.settings import Settings, load_settings

if TYPE_CHECKING:
    from rayflow.sdk.dag import DAG

_LARGEST_CONF = 1 << 20
_DEEPEST_CONF = 100


def submit(
    dag: "DAG",
    *,
    conf: Mapping[str, Any] | None = None,
    logical_date: datetime | date | str | None = None,
    run_id: str | None = None,
) -> Run:
    """Start a run of a DAG from a file, a script or a notebook, and return once the run is committed.

    On a cluster (the Ray that this program has initialised, else `RAY_ADDRESS`) it finds the instance that
    `rayflow start` put there, and needs no settings. Otherwise it joins the instance that runs in
    `RAYFLOW_HOME`. If there is none it starts a private one, on that Ray or on one of its own, and the
    program waits for its runs before it exits. The same `run_id` twice gives the same run.

        run = rayflow.submit(etl(), conf={"size": 3}).wait()
        run.result("load")
    """
    from rayflow.loader import ship_dag
    from rayflow.sdk.dag import DAG

    if not isinstance(dag, DAG):
        hint = f"; call it first, as in submit({dag.__name__}())" if callable(dag) else ""
        raise RayflowError(f"submit() takes a DAG, not a {type(dag).__name__}{hint}")
    settings = load_settings()
    session = session_for_runs(settings)
    shipment = ship_dag(dag, airflow_version=settings.airflow_version)
    version = next(version for version in shipment.versions if version.spec.dag_id == dag.dag_id)
    command = manual_run(version, conf=conf, logical_date=logical_date, run_id=run_id)
    session.send(prepare(session, settings, shipment, command))
    return Run(session, command.key)


def prepare(session: Session, settings: Settings, shipment: Shipment, command: TriggerRun) -> TriggerRun:
    """Put the code, and this program's environment, where the scheduler will look for them."""
    session.store.code.put(shipment)
    if isinstance(session, ClusterSession):  # Its tasks have their node's environment.
        return replace(command, caller=secrets.token_hex(16))
    return replace(command, caller=Callers(settings.home).add(Caller.here()))


def manual_run(
    version: DagVersion,
    *,
    conf: object = None,
    logical_date: datetime | date | str | None = None,
    run_id: str | None = None,
) -> TriggerRun:
    now = datetime.now(UTC)
    if logical_date is None and DIALECTS[version.spec.airflow_version].manual_run_has_date:
        logical_date = now
    logical = None if logical_date is None else to_utc(logical_date)
    checked = checked_conf(conf)
    check_params(version.spec, checked)
    return TriggerRun(
        key=RunKey(
            version.spec.dag_id, f"manual__{now.isoformat()}" if run_id is None else _checked_id(run_id)
        ),
        version_id=version.identify(),
        run_after=now,
        logical_date=logical,
        conf=checked,
    )


def _checked_id(run_id: str) -> str:
    if not is_run_id(run_id):
        raise RayflowError(f"a run_id is 1 to {LONGEST_RUN_ID} printable characters, not {run_id!r:.80}")
    return run_id


def checked_conf(conf: object) -> dict[str, Any]:
    """The conf as tasks will see it, which is after a trip through JSON."""
    if conf is None:
        return {}
    if not isinstance(conf, Mapping):
        raise RayflowError(f'the conf must be a JSON object such as {{"size": 3}}, not {conf!r:.80}')
    level: list[Any] = [conf]
    for _ in range(_DEEPEST_CONF):
        nested = (part.values() if isinstance(part, Mapping) else part for part in level)
        level = list(
            {id(v): v for values in nested for v in values if isinstance(v, Mapping | list | tuple)}.values()
        )
    if level:
        raise RayflowError(f"the conf is nested more than {_DEEPEST_CONF} levels deep")
    try:
        text = json.dumps(dict(conf), allow_nan=False, ensure_ascii=False).encode()
    except (TypeError, ValueError) as error:
        raise RayflowError(f"the conf must hold only what JSON can: {error}") from None
    if len(text) > _LARGEST_CONF:
        raise RayflowError(f"the conf takes {len(text):,} bytes, over the limit of {_LARGEST_CONF:,}")
    checked: dict[str, Any] = json.loads(text)
    return checked
