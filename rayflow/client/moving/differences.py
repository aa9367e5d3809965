"""What a comparison with Airflow finds."""

from collections import Counter
from dataclasses import dataclass, field
from typing import NamedTuple


class Difference(NamedTuple):
    dag_id: str
    where: str
    """A run, a task, or both."""
    what: str
    airflow: str
    rayflow: str


@dataclass
class Findings:
    differences: list[Difference] = field(default_factory=list)
    compared: Counter[str] = field(default_factory=Counter)
