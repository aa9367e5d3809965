"""`task_state_store` and `asset_state_store` in a task's context: small values that outlast a try."""

from collections.abc import Callable, Sequence
from datetime import UTC, datetime, timedelta
from typing import Any

from rayflow.model import assets as model
from rayflow.model.entries import DropEntries, GetEntry, PutEntry, Scope, TaskScope
from rayflow.model.errors import RayflowError
from rayflow.model.requests import GetAssetEvents
from rayflow.sdk import channel, values
from rayflow.sdk.assets import Asset, AssetAlias, AssetRef
from rayflow.sdk.configuration import conf
from rayflow.sdk.context import running_instance

NEVER_EXPIRE = timedelta.max
"""As a `retention`: keep the value for as long as its run."""


class _Store:
    """Each change is committed when its call returns."""

    def _scope(self) -> Scope:
        raise NotImplementedError

    def get(self, key: str, default: Any = None) -> Any:
        entry = channel.ask(GetEntry(self._scope(), _checked(key)))
        return default if entry is None else values.decode(entry.value)

    def set(self, key: str, value: Any) -> None:
        self._put(key, value)

    def delete(self, key: str) -> None:
        channel.ask(DropEntries(self._scope(), _checked(key)))

    def clear(self) -> None:
        channel.ask(DropEntries(self._scope()))

    def _put(self, key: str, value: Any, **lifetime: Any) -> None:
        if value is None:
            raise ValueError(f"the state {key!r} cannot be set to None; use delete({key!r})")
        channel.ask(PutEntry(self._scope(), _checked(key), values.encode(value), **lifetime))


class TaskStateStore(_Store):
    """That of the running task instance. It is still there for a retry, and after a clear."""

    def __repr__(self) -> str:
        return "<task_state_store>"

    def _scope(self) -> Scope:
        return TaskScope(_running("task_state_store").record.key)

    def set(self, key: str, value: Any, *, retention: timedelta | None = None) -> None:
        """By default it is kept for `[state_store] default_retention_days`, which is 30."""
        if retention is None:
            days = conf.getint("state_store", "default_retention_days", fallback=30)
            if days < 0:
                raise ValueError(f"[state_store] default_retention_days is {days}; give 0 to keep for ever")
            retention = timedelta(days=days) or NEVER_EXPIRE
        self._put(
            key,
            value,
            expires_at=None if retention == NEVER_EXPIRE else datetime.now(UTC) + retention,
            until_success=conf.getboolean("state_store", "clear_on_success", fallback=False),
        )


class _AssetStore(_Store):
    """As in Airflow, only an asset's store has methods for async code."""

    async def aget(self, key: str, default: Any = None) -> Any:
        return await _in_a_thread(self.get, key, default)

    async def aset(self, key: str, value: Any) -> None:
        await _in_a_thread(self.set, key, value)

    async def adelete(self, key: str) -> None:
        await _in_a_thread(self.delete, key)

    async def aclear(self) -> None:
        await _in_a_thread(self.clear)


class AssetStateStore(_AssetStore):
    """That of one asset, which all runs of all DAGs share."""

    def __init__(self, asset: model.AssetRef) -> None:
        self._asset = asset

    def __repr__(self) -> str:
        return f"<asset_state_store of {self._asset.name or self._asset.uri}>"

    def _scope(self) -> Scope:
        return self._asset


class AssetStateStores(_AssetStore):
    """Index it by one of the running task's inlets or outlets. If there is only one, that can be left out."""

    def __init__(self, assets: Sequence[model.AssetRef] | None = None) -> None:
        self._given = assets

    def __repr__(self) -> str:
        return "<asset_state_store>"

    def __getitem__(self, asset: Asset | AssetRef) -> AssetStateStore:
        if not isinstance(asset, Asset | AssetRef):
            raise TypeError(f"asset_state_store is indexed by an Asset or an Asset.ref, not by {asset!r}")
        if _reference(asset) not in self._assets():
            raise KeyError(f"{asset!r} is not among the task's inlets or outlets; add it there")
        return AssetStateStore(_reference(asset))

    def _scope(self) -> Scope:
        if len(assets := self._assets()) != 1:
            raise ValueError(
                f"the task has {len(assets)} assets among its inlets and outlets; "
                "name one of them, as in asset_state_store[asset]"
            )
        return assets[0]

    def _assets(self) -> Sequence[model.AssetRef]:
        if self._given is not None:
            return self._given
        task = _running("asset_state_store").task
        found = [
            _reference(one) for one in (*task.inlets, *task.outlets) if isinstance(one, Asset | AssetRef)
        ]
        for alias in (one for one in task.inlets if isinstance(one, AssetAlias)):
            events = channel.ask(GetAssetEvents(of=alias.condition()))
            found += [model.AssetRef(event.asset.key.name) for event in events]
        return list(dict.fromkeys(found))


def _reference(asset: Asset | AssetRef) -> model.AssetRef:
    name = asset.key.name if isinstance(asset, Asset) else asset.name
    return model.AssetRef(name) if name else model.AssetRef(uri=asset.uri)


def _running(store: str) -> Any:
    if (instance := running_instance()) is None:
        raise RayflowError(f"{store} can be used only in a task, or in a task's callback")
    return instance


def _checked(key: object) -> str:
    if not isinstance(key, str) or not key:
        raise ValueError(f"the key of a state must be a name, not {key!r}")
    return str.__str__(key)


async def _in_a_thread(call: Callable[..., Any], *args: Any) -> Any:
    import asyncio

    return await asyncio.to_thread(call, *args)
