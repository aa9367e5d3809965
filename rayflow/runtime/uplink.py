"""How a carrier or a triggerer reaches the scheduler and the dispatcher."""

import asyncio
import contextlib
import typing
from typing import Any

import msgspec
from ray.exceptions import RayActorError, RayError

from rayflow.model.blobs import BlobRequest
from rayflow.model.dispatch import News, Poll, Reply, Result
from rayflow.model.errors import RayflowError
from rayflow.model.records import LogChunk
from rayflow.runtime.blobs import NodeBlobs
from rayflow.runtime.names import actor

_encode = msgspec.msgpack.Encoder().encode
_decode_news = msgspec.msgpack.Decoder(News).decode
_decode_reply = msgspec.msgpack.Decoder(Reply).decode


class _Tag(msgspec.Struct):
    type: str


_decode_tag = msgspec.msgpack.Decoder(_Tag).decode
_decode_blob_request = msgspec.msgpack.Decoder(BlobRequest).decode
_ABOUT_BLOBS = frozenset(kind.__name__ for kind in typing.get_args(BlobRequest))


class RayUplink:
    _blobs: NodeBlobs | None = None

    def __init__(self, node: str, scheduler: str = "", dispatcher: str = "", scratch: str = "") -> None:
        self.node = node
        self.scheduler = scheduler
        self._dispatcher = dispatcher
        self._scratch = scratch

    async def poll(self, poll: Poll) -> News | None:
        try:
            return _decode_news(await actor(self._dispatcher).poll.remote(_encode(poll)))
        except (RayError, ValueError):
            return None

    def report(self, results: list[Result]) -> None:
        # If it is gone, the next leader gets the copy that is kept until the commit.
        with contextlib.suppress(ValueError):
            actor(self.scheduler).report.remote(_encode(results))

    async def grant(self, job_id: int) -> bool:
        return bool(await self._insist("grant", job_id, self.node))

    async def ask(self, job_id: int, request: bytes) -> Reply:
        if _decode_tag(request).type in _ABOUT_BLOBS:
            return await self._about_blobs(_decode_blob_request(request))
        return _decode_reply(await self._insist("ask", job_id, request))

    async def _about_blobs(self, request: BlobRequest) -> Reply:
        if self._blobs is None:
            self._blobs = NodeBlobs(self.node, self._scratch, await self._insist("blob_places"), self._insist)
        try:
            # In a thread, so that the carrier goes on renewing its lease.
            return Reply(_encode(await asyncio.to_thread(self._blobs.answer, request)))
        except RayflowError as error:
            return Reply(refusal=str(error))
        except (OSError, RayError) as error:  # It must not end the carrier's other jobs.
            return Reply(refusal=f"a large value could not be stored or fetched on this node: {error}")

    async def log(self, chunks: list[LogChunk]) -> None:
        await self._insist("log", _encode(chunks))

    async def _insist(self, method: str, *arguments: object) -> Any:
        """Call the leader until it answers. `None` is its word for "not now"."""
        delay = 0.05
        while True:
            with contextlib.suppress(RayActorError, ValueError):
                if (answer := await self._call_while_it_leads(method, arguments)) is not None:
                    return answer
            await asyncio.sleep(delay)
            delay = min(delay * 2, 1)

    async def _call_while_it_leads(self, method: str, arguments: tuple[object, ...]) -> Any:
        """A call to a frozen scheduler never fails, so give it up once another leads."""
        leader = self.scheduler
        call = asyncio.wrap_future(getattr(actor(leader), method).remote(*arguments).future())
        while leader == self.scheduler:
            if (await asyncio.wait([call], timeout=1))[0]:
                return call.result()
        call.add_done_callback(lambda _: call.exception())
        return None
