"""`rayflow check`: will these DAG files work here?"""

import dataclasses
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from rayflow.cli.output import Format, Output, Row, harmless, show
from rayflow.model.errors import RayflowError

if TYPE_CHECKING:
    from rayflow.loader.review import Review
    from rayflow.settings import Settings


def check(
    path: Annotated[Path, typer.Argument(help="A DAG file, or a folder of them.")],
    against: Annotated[
        str | None,
        typer.Option(metavar="GIT_REF", help="Also say what has changed for each DAG since this commit."),
    ] = None,
    output: Output = Format.TABLE,
) -> None:
    """Load DAG files, run nothing, and say what stands in their way. Exits 1 if anything does."""
    from rayflow.loader.review import review
    from rayflow.settings import load_settings

    if not path.exists():
        raise RayflowError(f"{path} does not exist; name a DAG file or a folder of them")
    settings = load_settings()
    changed = None if against is None else _changes(against, path, settings)
    reviews = review(path, settings.airflow_version, settings.load_timeout)
    failed = sum(bool(one.problems) for one in reviews)
    dags = sum(len(one.dags) for one in reviews)
    if output in (Format.JSON, Format.YAML):
        files = [dataclasses.asdict(one) for one in reviews]
        show(output, files, None if changed is None else {"files": files, "changes": changed})
    else:
        for one in reviews:
            print(harmless(_describe(one)))
        print(f"Files: {len(reviews)}. DAGs: {dags}. Files with problems: {failed}.")
        if changed:
            print(f"\nChanges since {harmless(str(against))}:")
            show(output, changed)
        elif changed is not None:
            print(f"No schedule, task or edge has changed since {harmless(str(against))}.")
    if not dags and not failed:
        typer.echo(f"No DAG was found in {path}.", err=True)
    raise typer.Exit(1 if failed or not dags else 0)


def _changes(ref: str, path: Path, settings: "Settings") -> list[Row]:
    from rayflow.client.changes import changes
    from rayflow.client.revisions import read_at, read_now

    how = settings.airflow_version, settings.load_timeout
    return [
        one._asdict() for one in changes(read_at(ref, path, *how), read_now(path, *how), datetime.now(UTC))
    ]


def _describe(one: "Review") -> str:
    lines = [f"{'FAIL' if one.problems else 'ok  '} {one.file}: {', '.join(one.dags) or 'no DAG'}"]
    if one.airflow_version:
        version = (
            "rayflow's own spelling" if one.airflow_version == "native" else f"Airflow {one.airflow_version}"
        )
        lines.append(f"read as {version}: {one.reason}")
    lines += [f"problem: {problem}" for problem in one.problems]
    lines += [f"note: {note}" for note in one.notes]
    lines += [f"install: {' '.join(one.install)}"] if one.install else []
    return "\n       ".join(lines)
