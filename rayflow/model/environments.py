"""A program's environment variables, as they travel with each of its jobs.

They are larger than all the rest of a job, and only the process that loads the DAG file reads them.
"""

import zlib

import msgspec


def pack(variables: dict[str, str]) -> bytes:
    return zlib.compress(msgspec.msgpack.encode(variables))


def unpack(packed: bytes) -> dict[str, str]:
    return msgspec.msgpack.decode(zlib.decompress(packed), type=dict[str, str])
