"""What importing and exporting have in common, for Variables and for Connections."""

import json
import os
import sys
import tempfile
from collections.abc import Sequence
from enum import StrEnum
from pathlib import Path
from typing import Any, NamedTuple

from rayflow.client.session import Session
from rayflow.model.errors import ConflictError
from rayflow.model.secrets import Kind, Secret

STANDARD_OUTPUT = Path("-")


class IfExists(StrEnum):
    OVERWRITE = "overwrite"
    FAIL = "fail"
    SKIP = "skip"


class Imported(NamedTuple):
    stored: list[str]
    skipped: list[str]


def store_all(session: Session, kind: Kind, given: Sequence[Secret], if_exists: IfExists) -> Imported:
    """All or none."""
    present = {} if if_exists is IfExists.OVERWRITE else session.store.secrets.descriptions(kind)
    skipped = [one.key for one in given if one.key in present]
    if skipped and if_exists is IfExists.FAIL:
        raise ConflictError(
            f"the {kind} {skipped[0]!r} exists already, so nothing was stored; delete it first"
        )
    wanted = [one for one in given if one.key not in present]
    session.store.secrets.put(*wanted)
    return Imported([one.key for one in wanted], skipped)


def write_export(file: Path, entries: dict[str, Any], file_format: str) -> None:
    """The file holds secrets in the clear, so only its owner may read it."""
    text = _as_text(entries, file_format)
    if file == STANDARD_OUTPUT:
        sys.stdout.write(text)
    elif file.exists() and not file.is_file():  # Such as /dev/stdout.
        file.write_text(text, encoding="utf-8")
    else:
        write_privately(file, text)


def write_privately(file: Path, text: str) -> None:
    """Whole or not at all, and for its owner alone."""
    handle, draft = tempfile.mkstemp(dir=file.resolve().parent)
    try:
        with os.fdopen(handle, "w", encoding="utf-8") as stream:
            stream.write(text)
        Path(draft).replace(file.resolve())
    finally:
        Path(draft).unlink(missing_ok=True)


def _as_text(entries: dict[str, Any], file_format: str) -> str:
    if file_format == "env":
        return "".join(f"{key}={value}\n" for key, value in entries.items())
    if file_format == "yaml":
        import yaml

        return yaml.safe_dump(entries)
    return json.dumps(entries, indent=2) + "\n"
