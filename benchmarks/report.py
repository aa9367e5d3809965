"""Results, as a JSON file and as a table."""

import json
import platform
import statistics
import sys
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from datetime import UTC, datetime
from pathlib import Path

import psutil
from rich.console import Console
from rich.table import Table

OURS = "rayflow"
_PIPE_WIDTH = 160


@dataclass(frozen=True)
class Result:
    system: str
    measure: str
    unit: str
    samples: list[float]
    higher_is_better: bool = False
    tuning: str = ""

    @property
    def median(self) -> float:
        return statistics.median(self.samples)

    def advantage_over(self, other: "Result") -> float:
        """Below 1, this one is the slower."""
        ratio = self.median / other.median
        return ratio if self.higher_is_better else 1 / ratio


def describe_machine() -> str:
    """Call it before the work starts, so that the load is that of other programs."""
    cpuinfo = Path("/proc/cpuinfo")
    lines = cpuinfo.read_text().splitlines() if cpuinfo.exists() else []
    models = (line.partition(":")[2].strip() for line in lines if line.startswith("model name"))
    return (
        f"{psutil.cpu_count()} cores of {next(models, platform.machine())}, "
        f"{psutil.virtual_memory().total / 2**30:.0f} GiB, {platform.system()}, "
        f"load {psutil.getloadavg()[0]:.1f} at the start"
    )


def pooled(results: Sequence[Result]) -> list[Result]:
    """With the samples of each system and measure together."""
    found: dict[tuple[str, str], Result] = {}
    for result in results:
        earlier = found.get(key := (result.system, result.measure))
        found[key] = replace(result, samples=[*earlier.samples, *result.samples]) if earlier else result
    return list(found.values())


def save(results: Sequence[Result], about: Mapping[str, object], folder: Path) -> Path:
    folder.mkdir(parents=True, exist_ok=True)
    path = folder / f"{datetime.now(UTC):%Y-%m-%dT%H-%M-%S}.json"
    rows = [{**asdict(result), "median": result.median} for result in results]
    path.write_text(json.dumps({**about, "results": rows}, indent=2) + "\n")
    return path


def show(results: Sequence[Result]) -> None:
    Console(width=None if sys.stdout.isatty() else _PIPE_WIDTH).print(tabulate(results))


def tabulate(results: Sequence[Result]) -> Table:
    table = Table("measure", "system", "median (least to most)", "tuning", f"speed-up of {OURS} over it")
    for measure, unit in dict.fromkeys((result.measure, result.unit) for result in results):
        row = {result.system: result for result in results if result.measure == measure}
        for place, (system, result) in enumerate(row.items()):
            ratio = f"{row[OURS].advantage_over(result):.1f}x" if OURS in row.keys() - {system} else ""
            table.add_row("" if place else f"{measure}, {unit}", system, _cell(result), result.tuning, ratio)
    return table


def _cell(result: Result) -> str:
    digits = 2 if result.median < 1 else 1
    spread = f"{result.median:.{digits}f}"
    if len(result.samples) > 1:
        spread += f" ({min(result.samples):.{digits}f} to {max(result.samples):.{digits}f})"
    return spread
