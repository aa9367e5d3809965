"""Ray work that a task starts. It is a Ray job of its own, which Ray ends with the task's process."""

import json
import os
import sys
from typing import Any

from ray import cloudpickle

INHERITED = "RAY_RAYFLOW_RUNTIME_ENV"
"""The variable that holds the task's own `runtime_env`."""
_PACKAGES = {"pip", "uv", "conda"}
"""Ray takes only one of these."""


def prepare(runtime_env: dict[str, Any] | None) -> dict[str, Any]:
    """Ray calls this from a task's `ray.init()`, and gives the job the environment that it returns."""
    from rayflow.loader.imports import LocalImports  # Not above: every Ray worker imports this module.

    # No Ray worker can import the DAG file or the modules beside it, so what they define travels whole.
    files = {str(file) for one in sys.meta_path if isinstance(one, LocalImports) for file in one.files}
    for module in list(sys.modules.values()):
        if getattr(module, "__dict__", {}).get("__file__") in files:
            cloudpickle.register_pickle_by_value(module)  # type: ignore[no-untyped-call]
    inherited: dict[str, Any] = json.loads(os.environ.get(INHERITED) or "{}")
    own = dict(runtime_env or {})
    if own.keys() & _PACKAGES:
        inherited = {name: value for name, value in inherited.items() if name not in _PACKAGES}
    variables = inherited.get("env_vars", {}) | own.get("env_vars", {})
    return inherited | own | ({"env_vars": variables} if variables else {})
