"""How a system is timed: with no other running, tuned, and warmed up."""

import sys
import uuid
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from benchmarks.always_on import Measure, Stage
from benchmarks.report import OURS, Result
from benchmarks.shapes import CHAIN, Shape
from benchmarks.systems import Orchestrator, System
from benchmarks.workloads import Workload
from tests.postgres import PostgresServer

_COLD_START_TASKS = 3
_SLOW_SECONDS = 60


@dataclass(frozen=True)
class Turns:
    """A system's turns at the shapes. Its services start anew for each, so that systems can alternate."""

    system: System
    postgres: PostgresServer
    scratch: Path
    sizes: Mapping[Shape, int]
    best: dict[Shape, str] = field(default_factory=dict)

    def take(self) -> Iterator[Result]:
        folder, ledger = _new_folder(self.scratch), self.postgres.create_database()
        pairs = {
            shape: Workload.write(
                shape, [min(size, shape.warm_up_size), size], folder, self.system.preamble, ledger
            )
            for shape, size in self.sizes.items()
        }
        workloads = [one for pair in pairs.values() for one in pair]
        found: dict[Shape, Result] = {}
        # The first turn tries every tuning on every shape, at full size: a small trial can mislead.
        for tuning in dict.fromkeys(self.best.values() or self.system.tunings):
            with self._serve(workloads, tuning) as run:
                for shape in (shape for shape in pairs if self.best.get(shape, tuning) == tuning):
                    small, full = pairs[shape]
                    # A system may keep slow imports only once it has met them twice.
                    for _ in range(2 if shape.imports else 1):
                        run(small)
                    name = f"{shape.name} of {full.size}"
                    figure = shape.figure(_noted(self.system, f"{name}, {tuning}", run(full)), full.size)
                    result = Result(
                        self.system.name, name, shape.unit, [figure], shape.higher_is_better, tuning
                    )
                    if shape not in found or result.advantage_over(found[shape]) > 1:
                        found[shape] = result
        self.best.update((shape, result.tuning) for shape, result in found.items())
        yield from found.values()

    @contextmanager
    def _serve(self, workloads: Sequence[Workload], tuning: str) -> Iterator[Callable[[Workload], float]]:
        system = self.system
        with system.serve(
            _new_folder(self.scratch), self.postgres.create_database(), workloads, tuning
        ) as run:
            yield lambda workload: workload.checked(run, fresh_processes=system.fresh_processes)


@dataclass(frozen=True)
class Session:
    """The measures other than shapes."""

    system: Orchestrator
    postgres: PostgresServer
    scratch: Path
    repeats: int | None

    def cold_start(self) -> Result:
        (workload,) = Workload.write(CHAIN, [_COLD_START_TASKS], _new_folder(self.scratch))

        def start(workload: Workload) -> float:
            return self.system.cold_start(
                _new_folder(self.scratch), self.postgres.create_database(), workload
            )

        seconds = self._repeat("cold start", partial(workload.checked, start))
        return Result(self.system.name, "cold start", "s", seconds)

    def imports(self) -> Iterator[Result]:
        for name, time_it in self.system.imports(_new_folder(self.scratch)).items():
            time_it()
            yield Result(self.system.name, name, "ms", [1000 * one for one in self._repeat(name, time_it)])

    def always_on(self, chosen: Sequence[Measure], scale: float) -> Iterator[Result]:
        """Those of a group share one start."""
        chosen = [one for one in chosen if one.has_peer or self.system.name == OURS]
        for name in dict.fromkeys(one.group for one in chosen):
            group = [one for one in chosen if one.group == name]
            dags = _new_folder(self.scratch) / "dags"
            dags.mkdir(parents=True)
            for measure in group:
                measure.prepare(dags, measure.scaled(scale))
            database = self.postgres.create_database()
            with self.system.deploy(
                _new_folder(self.scratch), database, dags, group[0].parallelism
            ) as deployment:
                for measure in group:
                    yield self._take(measure, Stage(deployment, dags, measure.scaled(scale), scale))

    def _take(self, measure: Measure, stage: Stage) -> Result:
        name = measure.title.format(size=stage.size)
        if measure.samples > 1:
            measure.take(stage)  # To warm up.
        count = 1 if measure.samples == 1 else self.repeats or measure.samples
        samples = [_noted(self.system, name, measure.take(stage), measure.unit) for _ in range(count)]
        return Result(
            self.system.name, name, measure.unit, samples, tuning="" if measure.parallelism else "defaults"
        )

    def _repeat(self, name: str, time_it: Callable[[], float]) -> list[float]:
        first = _noted(self.system, name, time_it())
        repeats = self.repeats or (2 if first > _SLOW_SECONDS else 3)
        return [first, *(_noted(self.system, name, time_it()) for _ in range(repeats - 1))]


def _new_folder(scratch: Path) -> Path:
    return scratch / uuid.uuid4().hex[:8]


def _noted(system: System, name: str, figure: float, unit: str = "s") -> float:
    print(f"{system.name}: {name}: {figure:.3f} {unit}", file=sys.stderr)
    return figure
