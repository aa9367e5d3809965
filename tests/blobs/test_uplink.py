import asyncio
from unittest import mock

import msgspec
from ray.exceptions import OutOfDiskError

from rayflow.model.blobs import KeepBlob, new_name
from rayflow.runtime.uplink import RayUplink


def test_an_error_of_rays_fails_only_the_job_whose_value_met_it():
    uplink = RayUplink("node")
    uplink._blobs = mock.Mock(**{"answer.side_effect": OutOfDiskError()})
    reply = asyncio.run(uplink.ask(1, msgspec.msgpack.encode(KeepBlob(new_name()))))
    assert "could not be stored or fetched" in reply.refusal
