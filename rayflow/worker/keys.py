"""What tells the node's agent which template a job needs."""

import hashlib

import msgspec

from rayflow.model.jobs import Attempt, Job

KEY_SIZE = 32
BLANK_KEY = bytes(KEY_SIZE)
_HALF = KEY_SIZE // 2


def template_key(job: Job) -> bytes:
    """Jobs with one key share one loading of their DAG file: a run does, but a retry gets its own."""
    work = job.work
    retry = None
    if isinstance(work, Attempt) and work.task.try_number > 1:
        retry = (work.task.key.task_id, work.task.try_number)
    run = job.run
    load = ((run.key, run.queued_at, run.clear_number) if run else None, retry)
    return key_of((job.code, job.environment, job.directory)) + key_of(load)


def code_key(key: bytes) -> bytes:
    """The part of a template's key that all runs of the same code, in the same environment, share."""
    return key[:_HALF]


def key_of(identity: object) -> bytes:
    return hashlib.blake2b(msgspec.msgpack.encode(identity), digest_size=_HALF).digest()
