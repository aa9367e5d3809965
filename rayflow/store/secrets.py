"""Variables and Connections, encrypted."""

import secrets
from collections.abc import Iterable, Sequence
from typing import Any

from sqlalchemy import ColumnElement, delete, select

from rayflow.model.errors import RayflowError
from rayflow.model.secrets import ABSENT, Kind, Reading, Secret
from rayflow.store import tables
from rayflow.store.columns import storable
from rayflow.store.database import Database

LONGEST_KEY = 250
LARGEST_TEXT = 16 << 20
_MOST_NAMED = 500


class Secrets:
    def __init__(self, database: Database) -> None:
        self._database = database

    def get(self, kind: Kind, key: str) -> Secret | None:
        rows = self._database.fetch(select(tables.secret).where(_is(kind, key)))
        return self._read(rows[0]) if rows else None

    def all(self, kind: Kind) -> list[Secret]:
        rows = self._database.fetch(select(tables.secret).where(tables.secret.c.kind == kind))
        return [self._read(row) for row in sorted(rows, key=lambda row: row.key)]

    def descriptions(self, kind: Kind) -> dict[str, str | None]:
        """By key, in order. It decrypts nothing."""
        columns = tables.secret.c
        rows = self._database.fetch(select(columns.key, columns.description).where(columns.kind == kind))
        return dict(sorted((row.key, row.description) for row in rows))

    def put(self, *given: Secret, imported: bool = False) -> None:
        """Store all of them or none. An imported one has a negative revision until its text is changed."""
        rows = [self._row(secret, -1 if imported else 1) for secret in given]
        with self._database.transaction() as connection:
            for row in rows:
                insert = self._database.insert(tables.secret).values(row)
                connection.execute(insert.on_conflict_do_update(index_elements=["kind", "key"], set_=row))

    def delete(self, kind: Kind, key: str) -> bool:
        statement = delete(tables.secret).where(_is(kind, key)).returning(tables.secret.c.key)
        return bool(self._database.change(statement))

    def outdated(self, readings: Sequence[Reading]) -> list[Reading]:
        now = self._revisions({reading.key for reading in readings})
        return [one for one in readings if now.get((one.kind, one.key), ABSENT) != one.revision]

    def _revisions(self, keys: Iterable[str]) -> dict[tuple[str, str], int]:
        columns, named = tables.secret.c, [storable(key) for key in keys]
        query = select(columns.kind, columns.key, columns.revision)
        rows = self._database.fetch(
            query if len(named) > _MOST_NAMED else query.where(columns.key.in_(named))
        )
        return {(row.kind, row.key): row.revision for row in rows}

    def _read(self, row: Any) -> Secret:
        try:
            text = self._database.cipher.decrypt(row.encrypted).decode()
        except RayflowError as error:
            raise RayflowError(f"the {row.kind} {row.key!r} cannot be read: {error}") from None
        return Secret(row.kind, row.key, text, row.description, row.revision)

    def _row(self, secret: Secret, sign: int) -> dict[str, Any]:
        kind, key = secret.kind, secret.key
        if not key.strip() or len(key) > LONGEST_KEY or storable(key) != key:
            raise RayflowError(
                f"{key[:60]!r} cannot name a {kind}; use 1 to {LONGEST_KEY} characters of text"
            )
        try:
            data = secret.text.encode()
        except UnicodeError:
            raise RayflowError(f"the {kind} {key!r} is not text; encode it, as in base64") from None
        if len(data) > LARGEST_TEXT:
            raise RayflowError(
                f"the {kind} {key!r} takes {len(data):,} bytes, over the limit of {LARGEST_TEXT:,}; "
                "keep it in a file, and store the path"
            )
        return {
            "kind": kind,
            "key": key,
            "encrypted": self._database.cipher.encrypt(data),
            "description": secret.description and storable(secret.description),
            "revision": self._revision(secret, sign),
        }

    def _revision(self, secret: Secret, sign: int) -> int:
        try:
            old = self.get(secret.kind, secret.key)
        except RayflowError:  # What a lost key has made unreadable can still be replaced.
            old = None
        return old.revision if old and old.text == secret.text else sign * (1 + secrets.randbits(62))


def _is(kind: Kind, key: str) -> ColumnElement[bool]:
    return (tables.secret.c.kind == kind) & (tables.secret.c.key == storable(key))
