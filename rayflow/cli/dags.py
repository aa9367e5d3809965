"""`rayflow dags ...`: the DAGs themselves."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from rayflow.cli import backfills, runs, trials
from rayflow.cli.consent import confirm, counted, report
from rayflow.cli.options import Columns, Subdir, Yes, session
from rayflow.cli.output import Format, Output, Row, harmless, note, only, show, show_one
from rayflow.model.errors import RayflowError

if TYPE_CHECKING:
    from rayflow.model.dags import DagRecord

app = typer.Typer()

Local = Annotated[
    bool, typer.Option("--local", "-l", help="Load the files now, in place of asking the database.")
]
AsRegex = Annotated[bool, typer.Option("--treat-dag-id-as-regex", help="Every DAG whose id has a match.")]


@app.command("list")
def list_dags(
    local: Local = False, subdir: Subdir = None, columns: Columns = None, output: Output = Format.TABLE
) -> None:
    """List the DAGs, each with what keeps it from running. If no scheduler has run, it loads the files."""
    from rayflow.client import dags

    if trials.reads_files(local, subdir):
        rows, errors = trials.folder_rows(subdir)
    else:
        found = dags.list_dags(session())
        problems = dags.problems(session(), found)
        rows, errors = [_row(dag, problems.get(dag.dag_id, [])) for dag in found], _error_rows()
    show(output, only(columns, rows))
    if errors:
        note(f"Errors in {counted(len(errors), 'file')}; see them with: rayflow dags list-import-errors")


@app.command("list-import-errors")
def list_import_errors(local: Local = False, subdir: Subdir = None, output: Output = Format.TABLE) -> None:
    """List the files that do not load, or that repeat a dag_id. Exits 1 if there are any."""
    errors = trials.folder_rows(subdir)[1] if trials.reads_files(local, subdir) else _error_rows()
    if output is Format.TABLE and errors:
        print(harmless("\n\n".join("{filepath}\n{details}{error}".format(**row) for row in errors)))
    else:
        show(output, errors)
    raise typer.Exit(1 if errors else 0)


def _error_rows() -> list[Row]:
    from rayflow.client.dags import import_errors

    return [
        {"filepath": one.path, "error": one.error, "details": one.details} for one in import_errors(session())
    ]


def _row(dag: "DagRecord", problems: list[str]) -> Row:
    from rayflow.timetables.wording import describe

    return {
        "dag_id": dag.dag_id,
        "fileloc": dag.file,
        "is_paused": dag.paused,
        "schedule": describe(dag.schedule),
        "next_run": dag.due_at,
        "problem": "; ".join(problems),
    }


@app.command()
def details(dag_id: str, output: Output = Format.TABLE) -> None:
    """Show a DAG's properties."""
    from rayflow.client import assets, dags

    dag, spec = dags.get_dag(session(), dag_id), dags.get_spec(session(), dag_id)
    more = {
        "is_stale": not dag.present,
        "description": spec.description,
        "owners": sorted({task.owner for task in spec.tasks} - {""}),
        "tags": list(spec.tags),
        "airflow_version": dag.read_as,
        "start_date": dag.schedule.start_date,
        "end_date": dag.schedule.end_date,
        "catchup": dag.schedule.catchup,
        "max_active_runs": spec.max_active_runs,
        "max_active_tasks": spec.max_active_tasks,
        "params": {name: param.default for name, param in spec.params.items()},
        "tasks": len(spec.tasks),
        "queued_asset_events": [event.asset.key.name for event in assets.queued_events(session(), dag_id)],
    }
    show_one(output, {**_row(dag, dags.problems(session(), [dag]).get(dag_id, [])), **more})


@app.command("show")
def show_graph(
    dag_id: str,
    save: Annotated[Path | None, typer.Option("--save", "-s", help="Write it to this .dot file.")] = None,
    subdir: Subdir = None,
) -> None:
    """Print the graph in Graphviz's DOT language."""
    if save and save.suffix not in (".dot", ".gv"):
        raise RayflowError(
            f"--save writes DOT, not {save.name}; for a picture, pipe the output to: dot -Tpng"
        )
    tasks = trials.spec_of(dag_id, subdir).tasks
    quoted = {
        name: json.dumps(name, ensure_ascii=False) for name in (dag_id, *(one.task_id for one in tasks))
    }
    lines = [f"digraph {quoted[dag_id]} {{", "  rankdir=LR", "  node [shape=box]"]
    lines += [f"  {quoted[task.task_id]}" for task in tasks]
    lines += [f"  {quoted[above]} -> {quoted[task.task_id]}" for task in tasks for above in task.upstream]
    text = "\n".join([*lines, "}"])
    if save is None:
        print(text)
    else:
        save.write_text(text + "\n", encoding="utf-8")


@app.command("next-execution")
def next_execution(
    dag_id: str,
    count: Annotated[int, typer.Option("--num-executions", "-n", help="How many.")] = 1,
    table: Annotated[bool, typer.Option("--table", help="Show each run's interval too.")] = False,
    output: Annotated[Format | None, typer.Option("--output", "-o", help="How to print the table.")] = None,
) -> None:
    """Print the logical dates of the coming scheduled runs."""
    from rayflow.client import dags

    coming = dags.next_executions(session(), dag_id, count)
    if table or output:
        show(output or Format.TABLE, [backfills.tick_row(one) for one in coming])
    else:
        print("\n".join(one.interval.start.isoformat() for one in coming) or None)
    dag = dags.get_dag(session(), dag_id)
    if dag.cause or dag.paused:
        note(f"It gets no scheduled runs now: {dag.cause or 'it is paused'}")


@app.command()
def pause(dag_id: str, regex: AsRegex = False, yes: Yes = False, output: Output = Format.TABLE) -> None:
    """Start no more runs or tasks. Running tasks finish."""
    _set_paused(dag_id, True, regex, yes, output)


@app.command()
def unpause(dag_id: str, regex: AsRegex = False, yes: Yes = False, output: Output = Format.TABLE) -> None:
    """Let a DAG run."""
    _set_paused(dag_id, False, regex, yes, output)


def _set_paused(dag_id: str, paused: bool, regex: bool, yes: bool, output: Format) -> None:
    from rayflow.client import dags

    chosen = dags.matching_dags(session(), dag_id) if regex else [dags.get_dag(session(), dag_id)]
    rows = [{"dag_id": dag.dag_id, "is_paused": paused} for dag in chosen]
    if regex:
        confirm(f"{'Pause' if paused else 'Unpause'} {counted(len(rows), 'DAG')}?", rows, yes)
    receipts = [dags.set_paused(session(), dag.dag_id, paused) for dag in chosen]
    show(output, rows)
    report(receipts[-1])
    for dag in chosen:
        if dag.hold and not paused:
            note(f"{dag.dag_id} can be triggered, but gets no scheduled runs: {dag.hold}")


@app.command()
def delete(dag_id: str, yes: Yes = False) -> None:
    """Remove a DAG's runs and logs for good. If its file is still there, it comes back as a new DAG."""
    from rayflow.client.dags import delete_dag
    from rayflow.client.runs import list_runs

    found = list_runs(session(), dag_id)
    question = f"Delete {dag_id} with its {counted(len(found), 'run')} and their logs?"
    confirm(question, [runs.run_row(run) for run in found], yes)
    report(delete_dag(session(), dag_id), f"Deleted {dag_id}.")


for command in (
    runs.trigger,
    runs.list_runs,
    runs.state,
    runs.clear,
    runs.mark,
    runs.cancel,
    backfills.backfill,
):
    app.command()(command)
app.command("test")(trials.test_dag)
