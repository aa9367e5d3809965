"""`rayflow run`: one run of a DAG file, to its end."""

import json
import signal
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from rayflow.cli.options import audit
from rayflow.cli.output import Format, Output
from rayflow.model.errors import RayflowError

if TYPE_CHECKING:
    from rayflow.model.code import DagVersion, Shipment

Conf = Annotated[
    str | None, typer.Option("--conf", "-c", metavar="JSON", help="The run's conf, a JSON object.")
]


def run(
    file: Annotated[Path, typer.Argument(help="A DAG file.")],
    dag_id: Annotated[str | None, typer.Option(help="Which DAG, if the file has several.")] = None,
    logical_date: Annotated[
        str | None,
        typer.Option("--logical-date", "-l", help="Now by default; in UTC unless it names a zone."),
    ] = None,
    conf: Conf = None,
    output: Output = Format.TABLE,
) -> None:
    """Run a DAG file once, and show its progress. Ctrl-C cancels the run."""
    from datetime import UTC, datetime

    from rayflow.loader import ship_file
    from rayflow.settings import load_settings

    settings = load_settings()
    parsed_conf = json_object("--conf", conf)
    report = ship_file(file, airflow_version=settings.airflow_version, timeout=settings.load_timeout)
    version = _choose(report.shipment, file, dag_id)

    from rayflow.cli import progress, results
    from rayflow.client.on_cluster import ClusterSession, session_for_runs
    from rayflow.client.run import Run
    from rayflow.client.submission import manual_run, prepare
    from rayflow.model.commands import CancelRun

    command = manual_run(version, conf=parsed_conf, logical_date=logical_date or datetime.now(UTC))
    session = session_for_runs(settings)
    for notice in report.notices:
        print(notice, file=sys.stderr)
    this_run = Run(session, command.key)

    def note(event: str) -> None:
        if not isinstance(session, ClusterSession):  # There, the scheduler does.
            audit(event, dag_id=command.key.dag_id, run_id=command.key.run_id)

    # SIGINT too, since a shell starts a background job with it ignored.
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.default_int_handler)
    try:
        with progress.showing(this_run) as follow:
            session.send(prepare(session, settings, report.shipment, command))
            note("trigger_run")
            follow()
    except KeyboardInterrupt:
        print("Cancelling the run. Press Ctrl-C again to leave without waiting.", file=sys.stderr)
        signal.signal(signal.SIGINT, signal.SIG_DFL)
        session.send(CancelRun(key=command.key, cause="cancelled from the terminal"))
        note("cancel_run")
        this_run.wait()
    raise typer.Exit(results.show_ended_run(this_run, output))


def json_object(flag: str, text: str | None) -> dict[str, Any]:
    example = f"""write it like {flag} '{{"size": 3}}'"""
    try:
        given = {} if text is None else json.loads(text)
    except (ValueError, RecursionError) as error:
        raise RayflowError(f"{flag} is not JSON ({error}); {example}") from None
    if not isinstance(given, dict):
        raise RayflowError(f"{flag} must be a JSON object; {example}")
    return given


def _choose(shipment: "Shipment", file: Path, dag_id: str | None) -> "DagVersion":
    versions = {version.spec.dag_id: version for version in shipment.versions}
    names = ", ".join(sorted(versions))
    if not versions:
        raise RayflowError(f"{file} defines no DAG; if it has a @dag function, call that at the top level")
    if dag_id is None and len(versions) > 1:
        raise RayflowError(f"{file} defines {len(versions)} DAGs; choose one with --dag-id: {names}")
    if dag_id is not None and dag_id not in versions:
        raise RayflowError(f'{file} has no DAG "{dag_id}"; it defines: {names}')
    return versions[dag_id or names]
