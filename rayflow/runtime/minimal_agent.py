"""Runs Ray's dashboard agent as it runs in a minimal install of Ray. The arguments are the agent's own.

A node does not start without it. With no dashboard to serve, the full agent would take twice the memory, and
log an error every second.
"""

import runpy
import sys

_OF_THE_DASHBOARD = (
    "aiohttp",
    "aiohttp_cors",
    "grpc",
    "opencensus",
    "opentelemetry",
    "prometheus_client",
    "pydantic",
)

if __name__ == "__main__":
    sys.modules.update(dict.fromkeys(_OF_THE_DASHBOARD))  # type: ignore[arg-type]
    del sys.argv[0]
    runpy.run_path(sys.argv[0], run_name="__main__")
