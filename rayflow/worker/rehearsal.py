"""Work that is done once before attempts are forked, so that none of them has to do it."""

import contextlib
import itertools
from collections.abc import Iterator
from datetime import UTC, datetime
from typing import Any

from rayflow.model.code import Code
from rayflow.model.dialects import AirflowVersion
from rayflow.model.dispatch import Policy
from rayflow.model.jobs import Attempt, Job
from rayflow.model.keys import UNMAPPED, RunKey, TaskKey
from rayflow.model.records import TaskRecord
from rayflow.model.spec import Input, Resources
from rayflow.model.stand_in import stand_in_run
from rayflow.model.values import RETURN_VALUE, XCom
from rayflow.sdk import values
from rayflow.sdk.dag import DAG
from rayflow.sdk.decorators.operators import OPERATORS
from rayflow.sdk.decorators.task import task
from rayflow.sdk.mapping.operator import MappedOperator
from rayflow.sdk.operators.python import PythonOperator
from rayflow.sdk.params import ParamsDict
from rayflow.sdk.templates import template_leaves
from rayflow.worker.wire import Start

# Compiling delays the run's first task, and each template is of use to only the tasks that have it.
_MOST_TEMPLATES = 32


def rehearsals(times: int) -> Iterator[tuple[DAG, Start]]:
    """Jobs of a small DAG of our own."""
    with DAG("rehearsal", auto_register=False) as dag:
        echo = task(_echo)
        echo.override(task_id="second")(echo.override(task_id="first")(1))
        echo.override(task_id="mapped").expand(value=[1])
        PythonOperator(task_id="plain", python_callable=_echo, op_args=[None])
    run = stand_in_run(RunKey(dag.dag_id, "rehearsal"), dag.airflow_version, datetime.now(UTC))
    prepare(dag)
    first, *others = (
        TaskKey(dag.dag_id, "rehearsal", one.task_id, 0 if one.is_mapped else UNMAPPED) for one in dag.tasks
    )
    inputs = {Input("first", RETURN_VALUE): (XCom(first, RETURN_VALUE, values.encode({"rows": [1]})),)}
    policy = Policy(lease=1, kill_grace=1, load_timeout=1, max_log_size=1, max_value_size=1 << 10)
    for version, key in itertools.product([AirflowVersion.TWO, AirflowVersion.THREE] * times, others):
        dag.airflow_version = version
        attempt = Attempt(run=run, task=TaskRecord(key=key, try_number=1), inputs=dict(inputs))
        job = Job(
            job_id=0, work=attempt, code=Code("", "", "file", version), resources=Resources(), granted=True
        )
        yield dag, Start(job, policy, 0, {})


def _echo(value: Any) -> Any:
    return value


def prepare(dag: DAG) -> None:
    """Import what this DAG's attempts will need, and make what they would all make alike."""
    # A DAG that is wrong must fail in its attempts, where the error reaches a log.
    with contextlib.suppress(Exception):
        _compile_templates(dag)
    for operator in dag.tasks:
        if isinstance(operator, MappedOperator) and operator.operator_class in OPERATORS.values():
            with contextlib.suppress(Exception):
                operator.make_pattern()
    every_params = (owner.params for owner in (dag, *dag.tasks) if isinstance(owner.params, ParamsDict))  # type: ignore[attr-defined]
    if any(params.get_param(key).schema for params in every_params for key in params):
        import jsonschema  # noqa: F401


def _compile_templates(dag: DAG) -> None:
    texts = (
        (operator, leaf)
        for operator in dag.tasks
        for leaf in template_leaves(operator)
        if isinstance(leaf, str) and (operator.needs_jinja(leaf) or operator.names_file(leaf))
    )
    for operator, text in itertools.islice(texts, _MOST_TEMPLATES):
        from rayflow.sdk.jinja import compile_template, environment_for

        # Compiling would run users' extensions, and their filters wherever the argument is a constant.
        if dag.user_defined_filters or dag.jinja_environment_kwargs:
            return
        compile_template(environment_for(dag, operator.renders_natively()), text)
