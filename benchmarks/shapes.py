"""The shapes of DAG that are timed. Tasks are numbered, and a shape says which come before each."""

import math
import random
from collections.abc import Callable
from dataclasses import dataclass

Upstream = list[list[int]]


def _chain(size: int) -> Upstream:
    return [[number - 1] * (number > 0) for number in range(size)]


def _fan_out(size: int) -> Upstream:
    return [[0] * (number > 0) for number in range(size)]


def _fan_in(size: int) -> Upstream:
    return [*([] for _ in range(size - 1)), list(range(size - 1))]


def _tree(size: int) -> Upstream:
    return [[(number - 1) // 2] * (number > 0) for number in range(size)]


def _lattice(size: int) -> Upstream:
    width = max(math.isqrt(size), 2)
    return [
        [number - width, number - width - number % width + (number + 1) % width] * (number >= width)
        for number in range(size)
    ]


def _threes(size: int) -> Upstream:
    return [[number - 1] * (number % 3 > 0) for number in range(size)]


def _random(size: int) -> Upstream:
    chance = random.Random(size)
    return [chance.sample(range(number), min(number, chance.randint(0, 3))) for number in range(size)]


# In each, `numbers` are those of the DAG's tasks.
_PYTHON = "PythonOperator(task_id=f'task_{n}', python_callable=sign, op_args=[n])"
_WITH_VALUES = (
    "PythonOperator(task_id=f'task_{n}', python_callable=sign,"
    " op_args=[n, [tasks[before].output for before in upstream[n]]])"
)
_BASH = "BashOperator(task_id=f'task_{n}', bash_command=f'echo {n} $$ None >> {LEDGER}')"
_SQL = (
    "SQLExecuteQueryOperator(task_id=f'task_{n}', conn_id='ledger',"
    " sql=f'INSERT INTO ledger (number) VALUES ({n})')"
)
_EACH = """\
tasks = {{}}
for n in numbers:
    tasks[n] = {}
    tasks[n].set_upstream([tasks[before] for before in upstream[n]])
"""
_MAPPED = """\
parts = task(sign, task_id='part').partial(values=[]).expand(number=list(numbers[:-1]))
task(sign, task_id='total')(numbers[-1], parts)
"""


@dataclass(frozen=True)
class Shape:
    name: str
    upstream: Callable[[int], Upstream]
    size: int
    warm_up_size: int
    body: str = _EACH.format(_PYTHON)
    imports: str = ""
    passes_values: bool = False
    tasks_a_dag: int | None = None

    @property
    def higher_is_better(self) -> bool:
        return self.upstream is not _chain

    @property
    def unit(self) -> str:
        return "tasks/s" if self.higher_is_better else "ms a hop"

    def figure(self, seconds: float, size: int) -> float:
        return size / seconds if self.higher_is_better else 1000 * seconds / size


CHAIN = Shape("chain", _chain, 30, 6)
FAN_OUT = Shape("fan-out", _fan_out, 500, 40)
MAPPED = Shape("mapped", _fan_in, 500, 40, _MAPPED, passes_values=True)
SQL_CHAIN = Shape(
    "sql-chain",
    _chain,
    30,
    3,
    _EACH.format(_SQL),
    "from airflow.providers.common.sql.operators.sql import SQLExecuteQueryOperator",
)
SHAPES = {
    shape.name: shape
    for shape in (
        CHAIN,
        FAN_OUT,
        MAPPED,
        SQL_CHAIN,
        Shape("tree", _tree, 63, 15),
        Shape("lattice", _lattice, 49, 9, _EACH.format(_WITH_VALUES), passes_values=True),
        Shape("small-dags", _threes, 60, 15, tasks_a_dag=3),
        Shape("bash", _tree, 63, 15, _EACH.format(_BASH)),
        Shape("pandas", _chain, 20, 3, imports="import pandas"),
        Shape("random", _random, 60, 15),
    )
}
