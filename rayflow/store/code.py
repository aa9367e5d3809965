"""DAG versions, bundles and file contents. Each is named by its digest and never changes."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from typing import Any

import msgspec
from sqlalchemy import Column, Connection, Row, Select, func, select

from rayflow.model.code import Bundle, DagVersion, Shipment
from rayflow.model.errors import NotFoundError
from rayflow.store.database import Database
from rayflow.store.tables import bundle, content, dag_version

_ROWS_AN_INSERT = 50
_NAMES_A_QUERY = 500
_CODE_LOCK = int.from_bytes(b"raycode")


def version_of(row: Row[Any]) -> DagVersion:
    return msgspec.convert({"spec": row.spec, "code": row.code}, DagVersion)


@contextmanager
def locked_code(database: Database) -> Iterator[Connection]:
    """A transaction in which no content can be removed just as a new bundle counts on it."""
    with database.transaction() as connection:
        if database.is_postgres:
            connection.execute(select(func.pg_advisory_xact_lock(_CODE_LOCK)))
        yield connection


def in_pieces(names: Iterable[Any]) -> Iterator[list[Any]]:
    """A statement takes only so many parameters."""
    wanted = list(names)
    return (wanted[start : start + _NAMES_A_QUERY] for start in range(0, len(wanted), _NAMES_A_QUERY))


def _unstored(connection: Connection, digests: Iterable[str]) -> set[str]:
    name = content.c.digest
    queries = (select(name).where(name.in_(piece)) for piece in in_pieces(digests))
    return set(digests).difference(*map(connection.scalars, queries))


class Codebase:
    def __init__(self, database: Database) -> None:
        self._database = database

    def put(self, shipment: Shipment) -> None:
        self.put_many([shipment])

    def put_many(self, shipments: Iterable[Shipment]) -> None:
        """Store all of them in one transaction."""
        named = [(one, {version.identify(): version for version in one.versions}) for one in shipments]
        versions = {name: version for _, own in named for name, version in own.items()}
        new_versions = set(versions).difference(
            row[0] for row in self._find(select(dag_version.c.version_id), dag_version.c.version_id, versions)
        )
        fresh = [one for one, own in named if not own or not new_versions.isdisjoint(own)]
        if not fresh:
            return
        contents = {name: data for one in fresh for name, data in one.contents.items()}
        bundles = {one.bundle.identify(): one.bundle for one in fresh}
        now = datetime.now(UTC)
        with locked_code(self._database) as connection:
            rows: dict[Any, list[dict[str, Any]]] = {
                content: [
                    {"digest": name, "data": contents[name]} for name in _unstored(connection, contents)
                ],
                bundle: [
                    {"bundle_id": name, "origin": one.origin, "files": one.files}
                    for name, one in bundles.items()
                ],
                dag_version: [_version_row(name, versions[name], now) for name in new_versions],
            }
            for table, new in rows.items():
                if new:
                    # Only with RETURNING does SQLAlchemy put many rows in one statement.
                    add = self._database.insert(table).on_conflict_do_nothing().returning(*table.primary_key)
                    connection.execute(add.execution_options(insertmanyvalues_page_size=_ROWS_AN_INSERT), new)

    def version(self, version_id: str) -> DagVersion:
        return version_of(self._one(dag_version.c.version_id, version_id))

    def versions(self, version_ids: Iterable[str]) -> dict[str, DagVersion]:
        """Those of them that are stored."""
        rows = self._find(select(dag_version), dag_version.c.version_id, version_ids)
        return {row.version_id: version_of(row) for row in rows}

    def bundle(self, bundle_id: str) -> Bundle:
        row = self._one(bundle.c.bundle_id, bundle_id)
        return Bundle(row.origin, row.files)

    def contents(self, digests: Iterable[str]) -> dict[str, bytes]:
        wanted = set(digests)
        found = {row.digest: row.data for row in self._find(select(content), content.c.digest, wanted)}
        if missing := wanted - found.keys():
            raise NotFoundError(f"the database has no content {min(missing)}; submit the DAG again")
        return found

    def _one(self, key: Column[str], name: str) -> Row[Any]:
        for row in self._find(select(key.table), key, [name]):
            return row
        raise NotFoundError(f"the database has no {key.table.name} {name}; submit the DAG again")

    def _find(self, query: Select[Any], key: Column[str], names: Iterable[str]) -> Iterator[Row[Any]]:
        for piece in in_pieces(names):
            yield from self._database.fetch(query.where(key.in_(piece)))


def _version_row(version_id: str, version: DagVersion, now: datetime) -> dict[str, Any]:
    return {
        "version_id": version_id,
        "dag_id": version.spec.dag_id,
        "bundle_id": version.code.bundle_id,
        "code": version.code,
        "spec": version.spec,
        "created_at": now,
    }
