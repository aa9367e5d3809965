"""Which Airflow a DAG file was written for. A guess would be a wrong result, so the reason is kept."""

import difflib
import os
import re
import tomllib
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from msgspec import Struct

from rayflow.loader.places import absolute, is_file
from rayflow.loader.survey import Module
from rayflow.model.dialects import AirflowVersion, version_from_setting
from rayflow.model.errors import LoadError, RayflowError
from rayflow.sdk.dag import DAG

TWO, THREE, NATIVE = AirflowVersion.TWO, AirflowVersion.THREE, AirflowVersion.NATIVE

_IMPORTS = {
    TWO: r"""airflow\.(operators\.(dummy|subdag|\w+_operator) | hooks\.base_hook | contrib | datasets
        | timetables\.datasets
        | utils\.(dates\.days_ago | (decorators\.)?apply_defaults | helpers\.chain))\b""",
    THREE: r"airflow\.(sdk | timetables\.trigger\.MultipleCronTriggerTimetable)\b",
    NATIVE: r"rayflow\.(DAG | dag | \*)$",
}
_IMPORT_PATTERNS = {version: re.compile(pattern, re.VERBOSE) for version, pattern in _IMPORTS.items()}
_KEYS_OF_2 = r"(?:(?:next_|prev_)?execution_date|(?:next|prev|yesterday|tomorrow)_ds(?:_nodash)?)"
_KEY_IN_TEMPLATE = re.compile(rf"\{{\{{\s*({_KEYS_OF_2})\b")
_SETTING = "airflow_version"


class Reading(Struct, frozen=True):
    """The Airflow version that a file is read as, and why."""

    version: AirflowVersion
    reason: str
    proved: bool = False
    is_open: bool = False
    """Nothing says which, so it is read as Airflow 2."""
    doubt: str = ""
    """Evidence for the other version."""

    def notices(self, file: Path) -> tuple[str, ...]:
        if self.is_open:
            return (
                f"{file.name} could be for Airflow 2 or 3 and is read as 2; to choose, set "
                f"RAYFLOW_AIRFLOW_VERSION, or {_SETTING} in a rayflow.toml beside it",
            )
        if self.doubt:
            return (f"{file.name} is read as Airflow {self.version} for {self.reason}, despite {self.doubt}",)
        return ()


def configured(version: AirflowVersion | str | int | None) -> AirflowVersion | None:
    """The caller's setting, or else RAYFLOW_AIRFLOW_VERSION."""
    if isinstance(version, AirflowVersion):
        return version
    value = version or os.environ.get("RAYFLOW_AIRFLOW_VERSION") or None
    try:
        return version_from_setting(value)
    except ValueError as error:
        source = _SETTING if version else "RAYFLOW_AIRFLOW_VERSION"
        raise RayflowError(f"{source} cannot be {value!r}: {error}") from None


def read_version(
    file: Path, modules: Sequence[Module], dags: Iterable[DAG], setting: AirflowVersion | None
) -> Reading:
    certain = [module for module in modules if module.certain]
    arguments = sorted(proof for dag in dags for proof in dag.proofs.items())
    evidence = [*_import_proofs(certain), *arguments, *_context_proofs(certain)]
    proofs: dict[AirflowVersion, str] = {}
    for version, reason in evidence:
        proofs.setdefault(version, reason)
    if NATIVE in proofs:
        # rayflow's own spelling takes all that Airflow 3's does.
        version = TWO if TWO in proofs else NATIVE
        return Reading(version, proofs[version], proved=True)
    if proofs:
        (version, reason), *others = proofs.items()
        return Reading(version, reason, proved=True, doubt=others[0][1] if others else "")
    if nearest := _nearest_setting(file):
        return nearest
    if setting is not None:
        return Reading(setting, f"the setting {_SETTING}")
    return Reading(TWO, "nothing says which Airflow it was written for", is_open=True)


def _import_proofs(modules: Sequence[Module]) -> Iterator[tuple[AirflowVersion, str]]:
    for file, outline, _ in modules:
        for name, level, line, certain in outline.imports:
            for version, pattern in _IMPORT_PATTERNS.items():
                if certain and not level and pattern.match(name):
                    yield version, f"the import of {name} at {file.name}:{line}"


def _context_proofs(modules: Sequence[Module]) -> Iterator[tuple[AirflowVersion, str]]:
    # A DAG that was moved to Airflow 3 may bring the old keys back as its own macros or arguments.
    if any(module.outline.keywords & {"user_defined_macros"} for module in modules):
        return
    for file, outline, _ in modules:
        keys = {key: line for key, line in outline.context_keys.items() if re.fullmatch(_KEYS_OF_2, key)}
        if "op_kwargs" in outline.keywords:
            keys.clear()
        for text, line in outline.strings.items():
            keys.update(dict.fromkeys(_KEY_IN_TEMPLATE.findall(text), line))
        for key, line in keys.items():
            yield TWO, f"the context key {key} at {file.name}:{line}"


def _nearest_setting(file: Path) -> Reading | None:
    # The home's file is the global setting, which a variable or a flag overrides.
    home = absolute(Path(os.environ.get("RAYFLOW_HOME") or "~/rayflow").expanduser())
    for folder in file.parents:
        toml = folder / "rayflow.toml"
        if folder != home and is_file(toml) and (version := _version_in(toml)):
            return Reading(version, f"{_SETTING} in {toml}")
    return None


def _version_in(toml: Path) -> AirflowVersion | None:
    try:
        table = tomllib.loads(toml.read_text(encoding="utf-8-sig"))
    except UnicodeError:
        raise LoadError(str(toml), None, "is not UTF-8 text; save it as that") from None
    except (OSError, ValueError) as error:
        raise LoadError(str(toml), None, f"cannot be read: {error}") from None
    if misspelt := difflib.get_close_matches(_SETTING, table.keys() - {_SETTING}):
        raise LoadError(str(toml), None, f"{misspelt[0]} is not a setting; the nearest is {_SETTING}")
    try:
        return version_from_setting(table.get(_SETTING))
    except ValueError as error:
        raise LoadError(str(toml), None, f"{_SETTING} cannot be {table[_SETTING]!r}: {error}") from None
