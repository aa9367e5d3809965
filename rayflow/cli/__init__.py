"""The command line. Each command imports what it needs as it runs, so that `--help` stays quick."""

import importlib
import io
import os
import sys
from collections.abc import Container
from typing import Annotated

import typer

from rayflow.cli import check, keys, moving, run, services, why
from rayflow.cli.reach import check_reach
from rayflow.model.errors import LoadError, RayflowError

GROUPS = {
    "dags": ("dags", "List, trigger, pause, backfill and test DAGs."),
    "tasks": ("tasks", "Look at, clear, mark and test tasks."),
    "backfill": ("backfills", "Run a DAG for past dates."),
    "pools": ("pools", "Limit how many tasks use something at once."),
    "assets": ("assets", "Look at assets, and report their updates."),
    "approvals": ("approvals", "Answer the tasks that wait for a person."),
    "variables": ("variables", "Store, read, import and export Variables."),
    "connections": ("connections", "Store, test, import and export Connections."),
    "users": ("users", "Manage who may use the web UI and the API."),
    "db": ("database", "Look after the database."),
    "config": ("config", "Show the settings."),
}
"""Each with the module that has its `app`."""


def application(groups: Container[str] = GROUPS) -> typer.Typer:
    """The other groups are only named, since building every command would slow each start."""
    app = typer.Typer(
        help="Run Airflow DAG files on Ray.",
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
        context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 120},
    )
    app.callback()(_options)
    for command in (run.run, check.check, why.why, moving.import_airflow, moving.compare_airflow):
        app.command()(command)
    for service in (
        services.standalone,
        services.start,
        services.restart,
        services.stop,
        services.status,
        services.webserver,
    ):
        app.command()(service)
    app.command("api-server", hidden=True)(services.webserver)
    app.command()(keys.rotate_fernet_key)
    app.command()(version)
    for name in ("scheduler", "triggerer", "dag-processor"):
        anything = {"allow_extra_args": True, "ignore_unknown_options": True}
        app.command(name, hidden=True, context_settings=anything)(services.moved)
    for name, (module, summary) in GROUPS.items():
        group = importlib.import_module(f"{__name__}.{module}").app if name in groups else typer.Typer()
        app.add_typer(group, name=name, help=summary, no_args_is_help=True)
    return app


def version() -> None:
    """Print rayflow's version."""
    import rayflow

    print(rayflow.__version__)


def _show_version(asked: bool) -> None:
    if asked:
        version()
        raise typer.Exit


def _options(
    _: Annotated[bool, typer.Option("--version", callback=_show_version, hidden=True)] = False,
) -> None:
    """Those that come before a command."""


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper) and sys.stdout.errors == "strict":
        sys.stdout.reconfigure(errors="backslashreplace")  # The locale may lack a letter of a name.
    try:
        try:
            check_reach(sys.argv[1:])
            application(sys.argv[1:2])(prog_name="rayflow")
        finally:
            sys.stdout.flush()
    except RayflowError as error:
        details = error.details if isinstance(error, LoadError) else ""
        print(f"{details}error: {error}", file=sys.stderr)
        sys.exit(2)
    except BrokenPipeError:
        # Python flushes once more as it exits.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(1)
    except (FileNotFoundError, PermissionError, IsADirectoryError, NotADirectoryError) as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(2)
