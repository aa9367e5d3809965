"""What triggers need of asyncio, imported late: with its SSL library, it would make every fork dearer."""

from collections.abc import Callable
from typing import Any, TypeVar

T = TypeVar("T")


async def sleep(seconds: float) -> None:
    import asyncio

    await asyncio.sleep(seconds)


async def in_thread(function: Callable[..., T], *arguments: Any) -> T:
    import asyncio

    return await asyncio.to_thread(function, *arguments)
