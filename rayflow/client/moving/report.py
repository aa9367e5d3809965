"""What an import brought, and what it left out."""

from collections import Counter
from dataclasses import dataclass, field

_MOST_NAMED = 5


@dataclass
class Omission:
    what: str
    why: str
    count: int = 0
    examples: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class DagOutcome:
    dag_id: str
    runs: int
    is_paused: bool
    note: str


@dataclass
class Report:
    airflow_version: str
    brought: Counter[str] = field(default_factory=Counter)
    settings: list[str] = field(default_factory=list)
    """Their names only: a value may be a password."""
    dags: list[DagOutcome] = field(default_factory=list)
    left_out: dict[tuple[str, str], Omission] = field(default_factory=dict)
    """By kind and reason, so that it stays small however much is left out."""
    warnings: list[str] = field(default_factory=list)

    def leave_out(self, what: str, why: str, name: str = "", count: int = 1) -> None:
        omission = self.left_out.setdefault((what, why), Omission(what, why))
        omission.count += count
        # There are few enough of the other kinds to name them all.
        if name and (len(omission.examples) < _MOST_NAMED or what not in ("XComs", "runs", "run confs")):
            omission.examples.append(name)
