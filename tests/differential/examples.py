"""The example DAGs inside the installed Airflows. They are read from there, and only results are kept."""

import os
import sys
import tempfile
from contextlib import contextmanager, nullcontext
from pathlib import Path
from unittest import mock

import time_machine

import rayflow
from rayflow.model.errors import RayflowError
from tests import airflows
from tests.differential import idioms, observation, ours, packages, peer, recordings

_FOLDERS = ("example_dags", "providers/standard/example_dags")

NEED_A_SERVICE = {
    "example_dag_decorator": "a web service that tells the caller's address",
    "example_retry_policy": "a web API",
    "tutorial_objectstorage": "a weather API and an S3 bucket",
}
"""By file: the outside service for want of which only its graphs are compared."""

LIVE = (
    "example_asset_state_store",
    "example_external_task_child_deferrable",
    "example_external_task_marker_dag",
    "example_external_task_parent_deferrable",
    "example_hitl_operator",
    "example_params_ui_tutorial",
    "example_sensors",
    "example_subdag_operator",
    "example_task_state_store",
    "example_task_state_store_async",
    "example_task_state_store_mapped",
    "example_trigger_controller_dag",
    "example_trigger_target_dag",
)
"""`live.py` runs these, on a whole system."""

INSTALL_PACKAGES = (
    "example_branch_operator",
    "example_branch_operator_decorator",
    "example_python_decorator",
    "example_python_operator",
    "tutorial_taskflow_api_virtualenv",
)
"""They make virtual environments, from the folder that `packages.py` fills."""

SLOW = ("example_sla_dag", *INSTALL_PACKAGES)
"""The first waits in Python. Only `python -m tests.differential examples` runs these."""

REFUSED = ("example_dags/plugins/business_day_window.py", "example_dags/plugins/custom_partition_mapper.py")
"""Plugins, with no DAG, that define a partition mapper and a window of their own."""

# Its asset has the address of another example's, and Airflow turns the second of such a pair off.
_APART = "example_outlet_event_extra"


def files(major):
    package = airflows.package(major)
    found = (file for folder in _FOLDERS for file in sorted((package / folder).rglob("*.py")))
    return {str(file.relative_to(package)): file for file in found if file.name != "__init__.py"}


@contextmanager
def _without_sleep():
    """A `PATH` on which `sleep` returns at once. No example's states depend on how long it takes."""
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "sleep").write_text("#!/bin/sh\n")
        Path(folder, "sleep").chmod(0o755)
        yield f"{folder}:{os.environ['PATH']}"


def record(major):
    """Those that are not yet recorded."""
    recorded = recordings.read(major, "examples")
    for apart in (False, True):
        with (
            _without_sleep() as path,
            packages.variables() as variables,
            peer.airflow(major, AIRFLOW__CORE__LOAD_EXAMPLES="True", PATH=path, **variables) as observe,
        ):
            for name, file in files(major).items():
                if (file.stem == _APART) == apart and name not in recorded:
                    recorded[name] = _record_file(observe, file)
                    recordings.write(major, recorded, "examples")


def _record_file(observe, file):
    graphs, ends = observe(file, graphs_only=True).get("graphs"), {}
    for dag_id in () if file.stem in (*NEED_A_SERVICE, *LIVE) else sorted(graphs or ()):
        outcome = observe(file, dag_id=dag_id)
        assert "error" not in outcome, outcome["error"]
        ends[dag_id] = _end(outcome)
    return {"graphs": graphs, "ends": ends}


def _end(outcome):
    return {"the run": outcome["run"]["state"]} | outcome["states"]


@contextmanager
def _as_in_airflow(major):
    """`airflow.example_dags` is on the path, and, as in the Airflows' environments, `kubernetes` is not."""
    with tempfile.TemporaryDirectory() as folder, _without_sleep() as path:
        Path(folder, "airflow").mkdir()
        Path(folder, "airflow", "example_dags").symlink_to(airflows.package(major) / "example_dags")
        hidden = {name: sys.modules.pop(name) for name in list(sys.modules) if name.startswith("kubernetes")}
        sys.modules["kubernetes"] = None
        sys.path.append(folder)
        try:
            with mock.patch.dict(os.environ, PATH=path):
                yield
        finally:
            sys.path.remove(folder)
            for name in [name for name in sys.modules if name.startswith("airflow.example_dags")]:
                del sys.modules[name]
            del sys.modules["kubernetes"]
            sys.modules.update(hidden)


@time_machine.travel(observation.NOW)
def differences(major, name, recorded, *, slow=False):
    file = files(major)[name]
    if recorded["graphs"] is None:
        return []
    with _as_in_airflow(major), packages.here() if slow and file.stem in INSTALL_PACKAGES else nullcontext():
        if (mine := idioms.graphs(file, major)) != recorded["graphs"]:
            return [f"graphs: Airflow {recorded['graphs']}, rayflow {mine}"]
        if file.stem in SLOW and not slow:
            return []
        dags = rayflow.load(file, airflow_version=major) if recorded["ends"] else {}
        return [line for dag_id, end in recorded["ends"].items() for line in _compare(dags[dag_id], end)]


def _compare(dag, theirs):
    try:
        mine = _end(ours.run(dag)[0])
    except RayflowError as error:
        return [f"{dag.dag_id}: {error}"]
    return compare_ends(dag.dag_id, theirs, mine)


def compare_ends(dag_id, theirs, mine):
    return [
        f"{dag_id} {name}: Airflow {theirs.get(name)}, rayflow {mine.get(name)}"
        for name in sorted(theirs.keys() | mine.keys())
        if theirs.get(name) != mine.get(name)
    ]
