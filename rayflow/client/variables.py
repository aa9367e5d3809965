"""The stored Variables."""

import re
from pathlib import Path

from rayflow.client.secret_files import IfExists, Imported, store_all, write_export
from rayflow.client.session import Session
from rayflow.model.errors import NotFoundError
from rayflow.model.secrets import Secret
from rayflow.sdk.backends.files import format_of, read_variables

_READ_OTHERWISE_BY_A_SHELL = re.compile(r"""^(["']).*\1$|\s#|^\s|\s$""")


def list_variables(session: Session) -> dict[str, str | None]:
    """Each key, with its description."""
    return session.store.secrets.descriptions("variable")


def set_variable(session: Session, key: str, value: str, description: str | None = None) -> None:
    """With no description, it keeps the one that it has."""
    description = list_variables(session).get(key) if description is None else description
    session.store.secrets.put(Secret("variable", key, value, description))


def delete_variable(session: Session, key: str) -> None:
    if not session.store.secrets.delete("variable", key):
        raise NotFoundError(f"no Variable {key!r} is stored; see: rayflow variables list")


def import_variables(session: Session, file: Path, if_exists: IfExists = IfExists.OVERWRITE) -> Imported:
    return store_all(session, "variable", read_variables(file), if_exists)


def doubtful_variables(file: Path) -> list[str]:
    """Those of a `.env` file with quotes, a comment or outer spaces, which Airflow keeps in the value."""
    given = read_variables(file) if format_of(file) == "env" else []
    return [one.key for one in given if _READ_OTHERWISE_BY_A_SHELL.search(one.text)]


def export_variables(session: Session, file: Path) -> int:
    """As JSON that Airflow imports too. Each value is written as its exact text."""
    entries = {
        one.key: {"value": one.text, "description": one.description} if one.description else one.text
        for one in session.store.secrets.all("variable")
    }
    write_export(file, entries, "yaml" if file.suffix.lower() in (".yaml", ".yml") else "json")
    return len(entries)
