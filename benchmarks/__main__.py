"""Time the same work on rayflow, Airflow, Dagster, Prefect and DBOS, each on a new Postgres with fsync on.

Runs are timed from the trigger to their committed success. A cold start is from an empty home and database,
through starting the scheduler, to a finished run of three tasks. `import rayflow` and `rayflow --help` are
both held against importing Airflow's DAG and two operators. Discovery is from the files'
arrival in the folder of running services until all are listed. Idle CPU is of all services but Postgres, over
a minute, with each system's default intervals. Lists and pages are of 5,000 DAGs and a million task
instances, with only the web server running. Use a machine that is doing nothing else.
"""

import argparse
import importlib.metadata
import platform
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path

from benchmarks import chart, handover, report, scale, web, width
from benchmarks.always_on import MEASURES
from benchmarks.measure import Session, Turns
from benchmarks.processes import BenchmarkError
from benchmarks.shapes import SHAPES
from benchmarks.systems import Orchestrator, System
from benchmarks.systems.airflow import Airflow, Airflow2
from benchmarks.systems.peers import Dagster, Dbos, Prefect
from benchmarks.systems.rayflow import Rayflow, SharedRayflow
from tests.postgres import PostgresMissingError, find_binaries, postgres_server

_ALL = (
    Rayflow(),
    SharedRayflow(),
    Airflow(),
    Airflow2(),
    Dagster(),
    Dbos("queues"),
    Dbos("steps"),
    Prefect(),
)
SYSTEMS: dict[str, System] = {system.name: system for system in _ALL}
NAMES = [*SHAPES, "cold-start", "imports", "web", "handover", *MEASURES, "scale", "width"]


def count(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError("it should be at least 1")
    return int(text)


def _parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    add = parser.add_argument
    add("--systems", nargs="+", choices=SYSTEMS, default=list(SYSTEMS), help="default: all")
    add("--only", nargs="+", choices=NAMES, default=NAMES, metavar="NAME", help=f"of: {', '.join(NAMES)}")
    add("--repeats", type=count, help="default: 3; more of what is quick, and fewer of what is slow")
    add("--scale", type=float, default=1, help="try it out at this share of the full sizes")
    add(
        "--results",
        type=Path,
        default=Path(__file__).parent / "results",
        help="for the JSON file and the chart",
    )
    return parser.parse_args()


def _shapes(systems: list[System], scratch: Path, options: argparse.Namespace) -> Iterator[report.Result]:
    sizes = {
        shape: max(2, round(shape.size * options.scale))
        for name, shape in SHAPES.items()
        if name in options.only
    }
    with ExitStack() as stack:
        # A server each, so that nobody's tables are in another's cache.
        players = [
            Turns(system, stack.enter_context(postgres_server()), scratch, its)
            for system in systems
            if (its := {shape: size for shape, size in sizes.items() if shape.name in system.shapes})
        ]
        for _ in range(options.repeats or 3):
            for player in players:
                yield from player.take()


def _services(session: Session, options: argparse.Namespace) -> Iterator[report.Result]:
    if "cold-start" in options.only:
        yield session.cold_start()
    if "imports" in options.only:
        yield from session.imports()
    if "web" in options.only:
        folder = session.scratch / f"{session.system.name}-web"
        yield from web.measure(session.system, folder, session.postgres.create_database(), options.scale)
    yield from session.always_on(
        [one for name, one in MEASURES.items() if name in options.only], options.scale
    )
    if session.system.name == report.OURS:
        yield from _alone(session, options)


def _alone(session: Session, options: argparse.Namespace) -> Iterator[report.Result]:
    scratch, postgres = session.scratch, session.postgres
    if "handover" in options.only:
        yield from handover.measure(
            scratch / "handover", postgres.create_database(), options.scale, options.repeats
        )
    if "width" in options.only:
        yield from width.measure(scratch / "width", postgres.create_database(), options.scale)
    if "scale" in options.only:
        yield from scale.measure(scratch / "scale", postgres, options.scale)


def _measure(systems: list[System], scratch: Path, options: argparse.Namespace) -> Iterator[report.Result]:
    yield from _shapes(systems, scratch, options)
    for system in systems:
        if isinstance(system, Orchestrator) and set(options.only) - SHAPES.keys():
            with postgres_server() as postgres:
                yield from _services(Session(system, postgres, scratch, options.repeats), options)


def _versions(systems: list[System]) -> dict[str, str]:
    postgres = subprocess.check_output([find_binaries() / "postgres", "--version"], text=True).split()[2]
    return {
        **{system.name: system.install() for system in systems},
        "ray": importlib.metadata.version("ray"),
        "postgres": postgres,
        "python": platform.python_version(),
    }


def _report(results: list[report.Result], machine: str, versions: dict[str, str], folder: Path) -> None:
    report.show(results)
    print(note := ", ".join(f"{name} {version}" for name, version in versions.items()) + f"\n{machine}")
    systems = [SYSTEMS[name] for name in versions if name in SYSTEMS]
    guarantees = {
        one.name: {"fresh_processes": one.fresh_processes, "commits_first": one.commits_first}
        for one in systems
    }
    saved = report.save(results, {"machine": machine, "versions": versions, "guarantees": guarantees}, folder)
    print(f"Saved as {saved}")
    if drawn := [one for one in results if one.measure.partition(" of ")[0] in SHAPES]:
        kinds = {one.name: (one.fresh_processes, one.commits_first) for one in systems}
        chart.draw(drawn, kinds, note, saved.with_suffix(".png"))
        print(f"Drawn as {saved.with_suffix('.png')}")


def main() -> None:
    options = _parse()
    systems = [SYSTEMS[name] for name in dict.fromkeys(options.systems)]
    machine, versions = report.describe_machine(), _versions(systems)
    results: list[report.Result] = []
    try:
        with tempfile.TemporaryDirectory(prefix="rayflow-benchmarks-") as scratch:
            results += _measure(systems, Path(scratch), options)
    finally:
        if results:
            _report(report.pooled(results), machine, versions, options.results)


if __name__ == "__main__":
    try:
        main()
    except (BenchmarkError, PostgresMissingError) as error:
        sys.exit(f"error: {error}")
