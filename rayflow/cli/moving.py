"""`rayflow import-airflow` and `rayflow compare-airflow`."""

import dataclasses
import os
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from rayflow.cli.consent import counted
from rayflow.cli.options import DryRun, End, Start
from rayflow.cli.output import Format, Output, harmless, note, show

if TYPE_CHECKING:
    from rayflow.client.moving.installation import Installation
    from rayflow.client.moving.report import Report

Home = Annotated[
    Path | None, typer.Option(metavar="DIR", help="The folder of airflow.cfg. By default, AIRFLOW_HOME.")
]
Url = Annotated[
    str | None,
    typer.Option(metavar="URL", help="Airflow's database, or AIRFLOW__DATABASE__SQL_ALCHEMY_CONN."),
]
Key = Annotated[str | None, typer.Option(metavar="KEY", help="Airflow's key, or AIRFLOW__CORE__FERNET_KEY.")]
Dags = Annotated[
    list[str] | None, typer.Option("--dag", metavar="ID", help="Only this DAG. It may be repeated.")
]
DagRegex = Annotated[str | None, typer.Option(metavar="REGEX", help="Only the DAGs whose id has a match.")]
Folder = Annotated[
    Path | None, typer.Option(metavar="DIR", help="The DAG files. By default rayflow's, or else Airflow's.")
]


def import_airflow(
    airflow_home: Home = None,
    database_url: Url = None,
    fernet_key: Key = None,
    dag: Dags = None,
    dag_regex: DagRegex = None,
    dags_folder: Folder = None,
    unpause: Annotated[
        bool, typer.Option("--unpause", help="Schedule the DAGs here even if they are paused in Airflow.")
    ] = False,
    dry_run: DryRun = False,
    output: Output = Format.TABLE,
) -> None:
    """Bring history, secrets, pools and settings from an Airflow, which is only read. It can be repeated."""
    from rich.console import Console
    from rich.progress import MofNCompleteColumn, Progress

    from rayflow.client.moving import importing
    from rayflow.model.errors import RayflowError
    from rayflow.settings import load_settings

    if unpause and not dag and dag_regex is None:
        raise RayflowError("--unpause would start DAGs that were paused on purpose; add --dag or --dag-regex")
    wishes = importing.Wishes(dag or (), dag_regex, dags_folder, unpause, dry_run)
    columns = (*Progress.get_default_columns(), MofNCompleteColumn())
    # With no thread of its own, since DAG files are loaded in forks of this process.
    bar = Progress(
        *columns,
        console=Console(stderr=True),
        auto_refresh=False,
        transient=True,
        redirect_stdout=False,
        redirect_stderr=False,
        disable=not sys.stderr.isatty(),
    )
    line = bar.add_task("Loading the DAG files", total=None)

    def progress(done: int, total: int) -> None:
        bar.update(line, description="Runs", completed=done, total=total, refresh=True)

    try:
        with _installation(airflow_home, database_url, fernet_key) as airflow, bar:
            report = importing.import_airflow(airflow, load_settings(), wishes, progress)
    except KeyboardInterrupt:
        note("Interrupted. What was brought stays; the same command brings the rest.")
        raise typer.Exit(130) from None
    _show_report(report, dry_run, output)


def _show_report(report: "Report", dry_run: bool, output: Format) -> None:
    dags, brought = [dataclasses.asdict(dag) for dag in report.dags], dict(+report.brought)
    if output in (Format.JSON, Format.YAML):
        left_out = [dataclasses.asdict(one) for one in report.left_out.values()]
        show(output, dags, vars(report) | {"brought": brought, "dags": dags, "left_out": left_out})
        return
    if dags:
        show(output, dags)
    counts = ", ".join(f"{what} {count:,}" for what, count in brought.items()) or "nothing new"
    lines = [
        "",
        f"{'Would bring' if dry_run else 'Brought'} from Airflow {report.airflow_version}: {counts}.",
    ]
    lines += [f"Settings: {', '.join(report.settings)}."] if report.settings else []
    lines += ["Left out:"] if report.left_out else []
    for one in report.left_out.values():
        lines.append(f"  {one.what} ({one.count:,}): {one.why}")
        lines += [f"      {name}" for name in one.examples]
    lines += [f"Warning: {warning}" for warning in report.warnings]
    lines += ["This was a dry run: nothing was written."] if dry_run else []
    print(harmless("\n".join(lines)))


def compare_airflow(
    airflow_home: Home = None,
    database_url: Url = None,
    fernet_key: Key = None,
    dag: Dags = None,
    dag_regex: DagRegex = None,
    dags_folder: Folder = None,
    start: Start = None,
    end: End = None,
    output: Output = Format.TABLE,
) -> None:
    """Compare an Airflow's runs, tasks and templates with rayflow's, running no task. Exits 1 if any differ.

    With no start date, it takes each DAG's newest 30 runs.
    """
    from rayflow.client.dates import date_range
    from rayflow.client.moving.comparing import Scope, compare
    from rayflow.settings import load_settings

    scope = Scope(dag or (), dag_regex, dags_folder, *date_range(start, end))
    with _installation(airflow_home, database_url, fernet_key) as airflow:
        findings = compare(airflow, load_settings(), scope)
    rows = [difference._asdict() for difference in findings.differences]
    if rows or output in (Format.JSON, Format.YAML):
        show(output, rows)
    sizes = ", ".join(counted(findings.compared[what], what) for what in ("DAG", "run", "task", "template"))
    note(f"Compared {sizes}: {counted(len(rows), 'difference') if rows else 'no difference'}.")
    if skipped := findings.compared["unreadable"]:
        note(f"Not compared: {counted(skipped, 'template')} that Airflow cut short or kept only a name of.")
    raise typer.Exit(1 if rows else 0)


def _installation(home: Path | None, database_url: str | None, fernet_key: str | None) -> "Installation":
    from rayflow.client.moving.installation import Installation

    if home is None and not (database_url or os.environ.get("AIRFLOW__DATABASE__SQL_ALCHEMY_CONN")):
        home = Path(os.environ.get("AIRFLOW_HOME") or "~/airflow")
    return Installation(
        home, database_url or os.environ.get("AIRFLOW__DATABASE__SQL_ALCHEMY_CONN"), fernet_key
    )
