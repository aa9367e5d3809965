import msgspec

from rayflow.model.dispatch import Reply
from rayflow.runtime.scheduler import _reply


def test_a_request_that_the_scheduler_fails_on_is_refused_rather_than_asked_for_ever():
    reply = msgspec.msgpack.decode(_reply(lambda: int("hunter2")), type=Reply)
    assert reply.refusal == "the scheduler could not answer (ValueError); see its log"
