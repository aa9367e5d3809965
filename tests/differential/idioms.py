"""Small DAG files, each with one habit of public ones. What loads in an Airflow must load with its graph."""

import contextlib
import io
import textwrap
from pathlib import Path

import time_machine

import rayflow
from rayflow.model.errors import RayflowError
from tests.differential import observation, peer, recordings

_PREAMBLE = """\
from datetime import datetime, timedelta
from airflow import DAG
from airflow.decorators import dag as as_dag, task, task_group
from airflow.models.baseoperator import BaseOperator
from airflow.operators.bash import BashOperator
from airflow.operators.python import PythonOperator
from airflow.utils.task_group import TaskGroup
START = datetime(2024, 1, 1)
def work(*args, **kwargs): ...
def op(task_id, **kwargs):
    return BashOperator(task_id=task_id, bash_command="true", **kwargs)
"""
_OPEN_DAG = 'with DAG("d", start_date=START, schedule=None) as dag:\n    pass\n'


def sources():
    found = {}
    for part in Path(__file__).with_suffix(".txt").read_text().split("\n=== ")[1:]:
        name, _, body = part.partition("\n")
        if name.endswith("+"):
            body = _OPEN_DAG + textwrap.indent(body, "    ")
        found[name.removesuffix("+")] = f"{_PREAMBLE}{body}\n"
    return found


def write(folder, name, source):
    file = Path(folder, f"{name}.py")
    file.write_text(source)
    return file


def record(major, folder):
    """A file that Airflow refuses is recorded with no graphs."""
    recorded = {}
    with peer.airflow(major) as observe:
        for name, source in sources().items():
            graphs = observe(write(folder, name, source), graphs_only=True).get("graphs")
            recorded[name] = {"source": recordings.fingerprint(source), "graphs": graphs}
    recordings.write(major, recorded, "idioms")


@time_machine.travel(observation.NOW)
def graphs(file, major):
    """By DAG id, or else the error."""
    try:
        with contextlib.redirect_stdout(io.StringIO()):
            dags = rayflow.load(file, airflow_version=major)
    except RayflowError as error:
        return str(error)
    return {dag_id: observation.graph(dag) for dag_id, dag in dags.items()}
