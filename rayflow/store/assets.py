"""Questions about asset events."""

from collections.abc import Iterable
from typing import Any

import msgspec
from msgspec.structs import astuple
from sqlalchemy import ColumnElement, func, select

from rayflow.model.assets import AliasSpec, AssetEvent, AssetRef, Outlet
from rayflow.model.requests import GetAssetEvents
from rayflow.store.database import Database
from rayflow.store.tables import EVENT_IS_QUEUED, asset_alias, asset_delivery, asset_event

_event = asset_event.c

QUEUED_EVENTS = (
    select(asset_delivery.c.dag_id, asset_delivery.c.partition_key, _event.event)
    .join(asset_event, _event.event_id == asset_delivery.c.event_id)
    .where(EVENT_IS_QUEUED)
    .order_by(asset_delivery.c.event_id)
)


def event_of(row: Any) -> AssetEvent:
    return msgspec.convert(row.event, AssetEvent)


def event_rows(events: Iterable[AssetEvent]) -> list[tuple[Any, ...]]:
    return [(one.event_id, *astuple(one.asset.key), one.at, one) for one in events]


def alias_rows(events: Iterable[AssetEvent]) -> list[tuple[Any, ...]]:
    return [(alias, one.event_id) for one in events for alias in one.aliases]


class Assets:
    def __init__(self, database: Database) -> None:
        self._fetch = database.fetch

    def events(self, request: GetAssetEvents) -> list[AssetEvent]:
        query = select(_event.event)
        if request.of is not None:
            query = query.where(_is_of(request.of))
        if run := request.consumed_by:
            delivery = asset_delivery.c
            taken = select(delivery.event_id).where(
                delivery.dag_id == run.dag_id, delivery.run_id == run.run_id
            )
            query = query.where(_event.event_id.in_(taken))
        if request.since is not None:
            query = query.where(_event.at >= request.since)
        if request.until is not None:
            query = query.where(_event.at <= request.until)
        order = _event.event_id.desc() if request.newest_first else _event.event_id
        return [event_of(row) for row in self._fetch(query.order_by(order).limit(request.limit))]

    def latest(self) -> list[AssetEvent]:
        """The last event of each asset."""
        last = select(func.max(_event.event_id)).group_by(_event.name, _event.uri)
        return [event_of(row) for row in self._fetch(select(_event.event).where(_event.event_id.in_(last)))]

    def queued(self, dag_id: str) -> list[AssetEvent]:
        return [event_of(row) for row in self._fetch(QUEUED_EVENTS.where(asset_delivery.c.dag_id == dag_id))]


def _is_of(outlet: Outlet) -> ColumnElement[bool]:
    match outlet:
        case AliasSpec(name):
            return _event.event_id.in_(select(asset_alias.c.event_id).where(asset_alias.c.alias == name))
        case AssetRef(name, uri):
            return _event.uri == uri if name is None else _event.name == name
        case _:
            return (_event.name == outlet.key.name) & (_event.uri == outlet.key.uri)
