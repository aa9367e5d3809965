"""Makes shipments: DAG specs with all that another machine needs to run them."""

import os
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from weakref import WeakKeyDictionary

from msgspec import Struct

from rayflow.loader.bundles import Packer
from rayflow.loader.files import LoadedFile, load_file
from rayflow.loader.imports import LocalImports
from rayflow.loader.isolation import in_child
from rayflow.loader.pickling import PYTHON, Pickled, fingerprint, pickle_dag
from rayflow.loader.places import Stamp, absolute, any_changed, is_file, is_library, root_of, stamp
from rayflow.loader.sources import Sources
from rayflow.loader.survey import Module, files_of, survey
from rayflow.loader.versions import Reading, configured, read_version
from rayflow.model.code import Code, DagVersion, Shipment
from rayflow.model.dialects import AirflowVersion
from rayflow.model.errors import LoadError, RayflowError
from rayflow.model.schedule import Once
from rayflow.sdk.dag import DAG
from rayflow.sdk.specification import to_spec

_PICKLE = ".rayflow/dag.pickle"


class FileReport(Struct, frozen=True):
    shipment: Shipment
    reading: Reading
    notices: tuple[str, ...]
    stamps: dict[str, Stamp]
    """The files and folders that the result depends on, as they were when they were read."""
    ambiguous: tuple[str, ...]
    """The DAGs that Airflow 2 and 3 would schedule differently, if nothing says which the file is for."""
    pure: bool
    """Loading used no socket, subprocess or thread."""


@dataclass(frozen=True)
class _Sent:
    shipment: Shipment
    stamps: dict[Path, Stamp]
    pickle: bytes | None = None


_loaded: WeakKeyDictionary[DAG, tuple[LoadedFile, str | None]] = WeakKeyDictionary()
_sent: WeakKeyDictionary[DAG, _Sent] = WeakKeyDictionary()


def ship_file(
    path: str | os.PathLike[str],
    *,
    root: Path | None = None,
    airflow_version: AirflowVersion | None = None,
    timeout: float,
    memory: int | None = None,
    whole_folder: bool = False,
) -> FileReport:
    """Load a file of the DAG folder `root` in a child process, within a time and a memory limit.

    The bundle holds what the file is seen to need or, for nodes that cannot see the folder, all of that.
    """
    file, setting = absolute(path), configured(airflow_version)
    folder = root_of(file) if root is None else absolute(root)
    if not file.is_relative_to(folder):
        raise LoadError(str(file), None, f"it is not in the DAG folder {folder}")
    return in_child(lambda: report_on(file, folder, setting, whole_folder), FileReport, file, timeout, memory)


def report_on(file: Path, folder: Path, setting: AirflowVersion | None, whole_folder: bool) -> FileReport:
    """Load the file into this very process."""
    before = stamp(file)
    imports = LocalImports([folder, file.parent], Sources())
    imports.install()
    dags, loaded = load_file(file, folder, imports, setting)
    packer = _pack_file(loaded, dags.values())
    modules = {module.file: stamp(module.file) for module in loaded.modules}
    stamps = modules | packer.stamps | loaded.effects.reads | {file: before}
    notices = loaded.reading.notices(file) if dags else ()
    if whole_folder:
        packer.offer_folder()
        left_out = dict.fromkeys(packer.left_out)
        notices += tuple(f"{one} is too large or unreadable, so other nodes lack it" for one in left_out)
    return FileReport(
        _file_shipment(loaded, dags, packer),
        loaded.reading,
        notices,
        {str(path): known for path, known in stamps.items() if str(path).isprintable()},
        tuple(
            dag_id for dag_id, dag in dags.items() if loaded.reading.is_open and _is_ambiguous(dag, loaded)
        ),
        loaded.effects.fork_safe,
    )


def _is_ambiguous(dag: DAG, loaded: LoadedFile) -> bool:
    as_two = loaded.specs[dag.dag_id].schedule
    dag.airflow_version = AirflowVersion.THREE
    try:
        as_three = to_spec(dag).schedule
    except RayflowError:  # Only Airflow 2 takes it.
        return False
    # With no timetable there is nothing to catch up on, and `@once` runs whatever `catchup` says.
    if as_two.timetable == as_three.timetable and isinstance(as_two.timetable, Once | None):
        return False
    return as_two != as_three


def remember(dag: DAG, loaded: LoadedFile) -> None:
    _loaded[dag] = loaded, fingerprint(dag)


def ship_dag(dag: DAG, *, airflow_version: AirflowVersion | None = None) -> Shipment:
    """By its file, if it is as `load` made it, and otherwise as a pickle."""
    loaded, as_loaded = _loaded.get(dag, (None, None))
    pickled = None
    if loaded is None or fingerprint(dag) != as_loaded:
        _settle_version(dag, configured(airflow_version))
        # This adds the edges that template fields imply, which the pickle must have too.
        spec = to_spec(dag)
        pickled = pickle_dag(dag)
    sent = _sent.get(dag)
    if sent is not None and sent.pickle == (pickled and pickled.data) and not any_changed(sent.stamps):
        return sent.shipment
    if pickled is not None:
        packer, folders = _pack_pickle(dag, pickled)
        bundle, contents = packer.pack(folders, {_PICKLE: pickled.data}, PYTHON)
        code = Code(bundle.identify(), _PICKLE, "pickle", spec.airflow_version)
        sent = _Sent(Shipment((DagVersion(spec, code),), bundle, contents), packer.stamps, pickled.data)
    else:
        assert loaded is not None
        packer = _pack_file(loaded, [dag])
        sent = _Sent(_file_shipment(loaded, [dag.dag_id], packer), packer.stamps)
    _sent[dag] = sent
    return sent.shipment


def _pack_file(loaded: LoadedFile, dags: Iterable[DAG]) -> Packer:
    packer = Packer(loaded.root, loaded.around)
    for module in loaded.modules:
        packer.add(module.file, loaded.sources.read(module.file))
    for dag in dags:
        packer.add_templates(dag)
    for file in loaded.effects.reads:
        packer.offer(file)
    _offer_named(packer, loaded.modules, ())
    return packer


def _file_shipment(loaded: LoadedFile, dag_ids: Iterable[str], packer: Packer) -> Shipment:
    bundle, contents = packer.pack()
    entry = loaded.file.relative_to(bundle.origin).as_posix()
    code = Code(bundle.identify(), entry, "file", loaded.reading.version)
    return Shipment(tuple(DagVersion(loaded.specs[dag_id], code) for dag_id in dag_ids), bundle, contents)


def _pack_pickle(dag: DAG, pickled: Pickled) -> tuple[Packer, list[Path]]:
    """The packer, and the folders to import from."""
    script, sources = _script_of(dag), Sources()
    packer = Packer(script.parent if script else Path.cwd())
    needed = [file for name in sorted(pickled.imports) for file in files_of(name, pickled.folders)]
    modules = survey(needed, pickled.folders, sources)
    for module in modules:
        packer.add(module.file, sources.read(module.file))
        packer.stamps[module.file] = stamp(module.file)
    if script:
        packer.offer(script)  # For tracebacks only.
    packer.add_templates(dag)
    _offer_named(packer, modules, pickled.strings)
    folders = [one for one in pickled.folders if any(module.file.is_relative_to(one) for module in modules)]
    return packer, folders


def _offer_named(packer: Packer, modules: list[Module], strings: Iterable[str]) -> None:
    named = {*strings, *(text for module in modules for text in module.outline.strings)}
    packer.offer_named(named, (module.file.parent for module in modules))


def _script_of(dag: DAG) -> Path | None:
    file = absolute(dag.fileloc)
    return file if is_file(file) and not is_library(str(file)) else None


def _settle_version(dag: DAG, setting: AirflowVersion | None) -> None:
    """A script in Airflow's spelling gets the version that it would get as a file."""
    if dag._airflow_version is not None or dag.spelling is not AirflowVersion.TWO:
        return
    script = _script_of(dag)
    modules = survey([script], [script.parent], Sources()) if script else []
    reading = read_version(script or absolute(dag.fileloc), modules, [dag], setting)
    if reading.version is not AirflowVersion.NATIVE:
        dag.airflow_version = reading.version
