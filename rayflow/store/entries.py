"""The state stores and the cache of results."""

from datetime import UTC, datetime
from typing import Any

from msgspec.structs import asdict
from sqlalchemy import ColumnElement, Table, and_, delete, exists, select, update

from rayflow.model.assets import AssetRef
from rayflow.model.entries import CacheScope, DropEntries, Entry, EntryRequest, GetEntry, PutEntry, Scope
from rayflow.model.errors import NotFoundError
from rayflow.model.states import TaskState
from rayflow.store.dags import Dags
from rayflow.store.database import Database
from rayflow.store.tables import VALUE_COLUMNS, asset_state, cached_result, task_state, task_try
from rayflow.store.values import ValueShelf, value_cells, value_of

_HAS_SUCCEEDED_SINCE = exists().where(
    *(task_try.c[name] == task_state.c[name] for name in ("dag_id", "run_id", "task_id", "map_index")),
    task_try.c.state == TaskState.SUCCESS,
    task_try.c.end_date >= task_state.c.stored_at,
)


class Entries:
    """Each request commits by itself, and is safe to repeat."""

    def __init__(self, database: Database, shelf: ValueShelf) -> None:
        self._database = database
        self._shelf = shelf

    def answer(self, request: EntryRequest) -> Entry | None:
        table, names = self._place(request.scope)
        if request.key is not None:
            names["key"] = request.key
        chosen = and_(*(table.c[name] == value for name, value in names.items()))
        match request:
            case GetEntry():
                return self._get(table, chosen)
            case PutEntry():
                self._put(table, names, request)
            case DropEntries():
                self._database.change(delete(table).where(chosen))
        return None

    def _get(self, table: Table, chosen: ColumnElement[bool]) -> Entry | None:
        now = datetime.now(UTC)
        chosen &= table.c.expires_at.is_(None) | (table.c.expires_at > now)
        if table is task_state:
            chosen &= ~(table.c.until_success & _HAS_SUCCEEDED_SINCE)
        if table is cached_result:  # So that `db clean` spares it.
            rows = self._database.change(update(table).where(chosen).values(used_at=now).returning(table))
        else:
            rows = self._database.fetch(select(table).where(chosen))
        return next(
            (Entry(value_of(row, self._shelf, self._database.cipher), row.stored_at) for row in rows), None
        )

    def _put(self, table: Table, names: dict[str, Any], request: PutEntry) -> None:
        now = datetime.now(UTC)
        with self._database.reporting_outages():
            cells = value_cells(request.value, self._shelf, self._database.cipher)
        given = dict(zip(VALUE_COLUMNS, cells, strict=True), stored_at=now, expires_at=request.expires_at)
        given |= {"used_at": now, "until_success": request.until_success}
        row = {name: value for name, value in given.items() if name in table.c}
        put = self._database.insert(table).values(names | row)
        self._database.change(put.on_conflict_do_update(index_elements=list(names), set_=row))

    def _place(self, scope: Scope) -> tuple[Table, dict[str, Any]]:
        if isinstance(scope, AssetRef):
            return asset_state, {"name": scope.name or self._name_of(scope.uri)}
        return (
            (cached_result, asdict(scope))
            if isinstance(scope, CacheScope)
            else (task_state, asdict(scope.key))
        )

    def _name_of(self, uri: str | None) -> str:
        for dag in Dags(self._database).all():
            for asset in dag.assets:
                if asset.key.uri == uri:
                    return asset.key.name
        raise NotFoundError(
            f"no DAG of the DAG folder declares an asset with the URI {uri}; refer to it by name"
        )
