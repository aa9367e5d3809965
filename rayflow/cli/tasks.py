"""`rayflow tasks ...`"""

import sys
from typing import Annotated

import typer

from rayflow.cli import edits, trials, why
from rayflow.cli.options import MapIndex, RunName, Subdir, named_run, session
from rayflow.cli.output import Format, Output, harmless, note, show
from rayflow.model.errors import RayflowError

app = typer.Typer()


@app.command("list")
def list_tasks(
    dag_id: str,
    subdir: Subdir = None,
    output: Annotated[Format | None, typer.Option("--output", "-o", help="Show more than the ids.")] = None,
) -> None:
    """List a DAG's tasks."""
    tasks = sorted(trials.spec_of(dag_id, subdir).tasks, key=lambda task: task.task_id)
    if output is None:
        print(harmless("\n".join(task.task_id for task in tasks)))
    else:
        fields = ("task_id", "operator", "trigger_rule", "retries", "pool")
        show(
            output,
            [
                {name: getattr(one, name) for name in fields} | {"upstream": list(one.upstream)}
                for one in tasks
            ],
        )


@app.command()
def state(dag_id: str, task_id: str, run: RunName, map_index: MapIndex = None) -> None:
    """Print a task instance's state."""
    found = named_run(dag_id, run)
    (key, _), *others = found.tries(task_id, None, map_index)
    if others:
        raise RayflowError(f'task "{task_id}" is mapped; choose one of its instances with --map-index')
    print(next(task.state for task in session().store.runs.tasks(found.key, [task_id]) if task.key == key))


@app.command("states-for-dag-run")
def states_for_dag_run(dag_id: str, run: RunName, output: Output = Format.TABLE) -> None:
    """List each task instance of a run."""
    from rayflow.cli.results import task_rows

    found = named_run(dag_id, run)
    show(output, task_rows(found, found.tasks))


@app.command()
def logs(
    dag_id: str,
    run: RunName,
    task_id: str,
    try_number: Annotated[int | None, typer.Option(help="The last try by default.")] = None,
    map_index: Annotated[int | None, typer.Option(help="Every instance by default.")] = None,
) -> None:
    """Print a task's log."""
    from rayflow.model.imports import IMPORTED

    found = named_run(dag_id, run)
    tries = found.tries(task_id, try_number, map_index)
    size = 0
    for key, number in tries:
        size += sum(map(sys.stdout.buffer.write, session().store.logs.read(key, number)))
    if not any(number for _, number in tries):
        note("The task has not run; rayflow why says what held it.")
    elif not size:
        ended = session().store.runs.tries(found.key)
        is_imported = any(one.cause == IMPORTED and (one.key, one.try_number) in tries for one in ended)
        note("This try was imported from Airflow, which has its log." if is_imported else "The log is empty.")


@app.command("failed-deps")
def failed_deps(
    dag_id: str, task_id: str, run: RunName, map_index: MapIndex = None, output: Output = Format.TABLE
) -> None:
    """Airflow's name for rayflow why."""
    why.why(dag_id, run, task_id, map_index, output)


for command in (edits.clear, edits.mark, trials.render):
    app.command()(command)
app.command("test")(trials.test_task)
