"""A session that works through a cluster's schedulers, and so needs no setting of the database."""

import functools
import secrets

import msgspec

from rayflow.blobs.scratch import Scratch
from rayflow.client.instance import ray_address
from rayflow.client.proxy import ProxySession
from rayflow.client.session import Session, open_session
from rayflow.settings import Settings

_bare_addresses: set[str] = set()
"""Those of Rays that were found to have no instance. Joining one takes too long to do at every call."""


class ClusterSession(ProxySession):
    def __init__(self) -> None:
        from rayflow.runtime.gateway import Gateway

        self._gateway = Gateway()
        super().__init__()

    @functools.cached_property
    def blobs(self) -> Scratch:
        return Scratch(self.store.blobs.piece)

    def close(self) -> None:
        """The program's connection to Ray is the program's to end."""

    def _call(self, name: str, arguments: tuple[object, ...]) -> bytes:
        if name == "commands.add":  # With a token, a call that is repeated adds one command.
            arguments = (*arguments, secrets.token_hex(16))[:2]
        return self._gateway.call(name, msgspec.msgpack.encode(arguments, enc_hook=list))


def session_for_runs(settings: Settings) -> Session:
    """A program that has been given a Postgres database uses that, on a cluster too."""
    address = None if settings.database_url.startswith("postgresql") else ray_address()
    if address is not None and address not in _bare_addresses:
        from rayflow.runtime.private_ray import join_if_served

        if join_if_served(address):
            return ClusterSession()
        _bare_addresses.add(address)
    return open_session(settings)
