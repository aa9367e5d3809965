"""`rayflow variables ...`"""

import json
from pathlib import Path
from typing import Annotated

import typer

from rayflow.cli.consent import counted
from rayflow.cli.options import audit, session
from rayflow.cli.output import Format, Output, note, show
from rayflow.client import variables
from rayflow.client.secret_files import IfExists
from rayflow.model.errors import NotFoundError, RayflowError

app = typer.Typer()

AsJson = Annotated[bool, typer.Option("--json", "-j", help="The value is JSON.")]


@app.command("list")
def list_variables(output: Output = Format.TABLE) -> None:
    """List the stored Variables, without their values."""
    found = variables.list_variables(session())
    show(output, [{"key": key, "description": description} for key, description in found.items()])


@app.command()
def get(
    key: str,
    default: Annotated[str | None, typer.Option("--default", "-d", help="If there is none.")] = None,
    as_json: AsJson = False,
) -> None:
    """Print a Variable's value, found as a task would find it."""
    from rayflow import compat
    from rayflow.sdk.variables import Variable

    compat.install()
    if (value := Variable.get(key, default)) is None:
        raise NotFoundError(f"Variable {key!r} does not exist; see: rayflow variables list")
    try:
        parsed = json.loads(value) if as_json else value
    except ValueError as error:
        raise RayflowError(f"Variable {key!r} is not JSON: {error}") from None
    print(parsed if isinstance(parsed, str) else json.dumps(parsed))


# Otherwise a value such as -1 would be read as a flag.
@app.command("set", context_settings={"ignore_unknown_options": True})
def set_variable(
    key: str,
    value: str,
    description: Annotated[str | None, typer.Option()] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Store it as a JSON string.")] = False,
) -> None:
    """Store a Variable, encrypted."""
    variables.set_variable(session(), key, json.dumps(value) if as_json else value, description)
    audit("set_variable", key=key)
    note(f"Stored {key}.")


@app.command()
def delete(key: str) -> None:
    """Delete a stored Variable."""
    variables.delete_variable(session(), key)
    audit("delete_variable", key=key)
    note(f"Deleted {key}.")


@app.command("import")
def import_variables(
    file: Annotated[Path, typer.Argument(exists=True, dir_okay=False)],
    if_exists: Annotated[IfExists, typer.Option("--action-on-existing-key", "-a")] = IfExists.OVERWRITE,
) -> None:
    """Store the Variables of a JSON, YAML or .env file, such as Airflow exports: all of them or none."""
    stored, skipped = variables.import_variables(session(), file, if_exists)
    audit("import_variables", keys=stored)
    note(f"Imported {counted(len(stored), 'variable')}.")
    if skipped:
        note(f"Left as they were: {', '.join(skipped)}")
    if doubtful := [key for key in variables.doubtful_variables(file) if key not in skipped]:
        note(
            f"warning: the quotes, comments or outer spaces of {', '.join(doubtful)} are part of the value, "
            "as in Airflow; if you did not mean that, remove them and import again"
        )


@app.command("export")
def export_variables(file: Annotated[Path, typer.Argument(dir_okay=False, help="- prints them.")]) -> None:
    """Write the stored Variables, not encrypted, to a JSON file that only you can read."""
    note(f"Exported {counted(variables.export_variables(session(), file), 'variable')}.")
