"""Whether the machine has a core to spare."""

import contextlib
import os
from pathlib import Path

CORES = os.cpu_count() or 1
_LOAD = Path("/proc/loadavg")


def cores_are_busy() -> bool:
    """Whether, at this instant, each has something to run besides this process."""
    with contextlib.suppress(OSError):  # Only Linux says.
        return int(_LOAD.read_bytes().split()[3].partition(b"/")[0]) > CORES
    return False
