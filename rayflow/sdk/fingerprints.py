"""A digest of a function's code and of values, which is the same in any process that has the same of both.

It may differ for what is the same in effect, since that costs only a run. It follows the user's own
functions, classes and modules as far as the code names them; an installed package counts by its version.
"""

import contextlib
import copyreg
import dis
import functools
import hashlib
import logging
import re
import struct
import sys
import sysconfig
from collections.abc import Callable, Iterator, Mapping, Sequence, Set, ValuesView
from pathlib import Path
from types import CodeType, FunctionType, MappingProxyType, MethodType, ModuleType
from typing import Any

from rayflow.sdk import arrays
from rayflow.sdk.blobs import Packer, Write

_INSTALLED = ("<frozen", f"{sysconfig.get_path('stdlib')}/", f"{Path(__file__).parents[1]}/")
_ATOMS = (type(None), bool, float, complex, str, type(...))
_OF_EVERY_CLASS = ("__dict__", "__weakref__", "__doc__", "__module__", "__firstlineno__", "_abc_impl")
_OF_EVERY_MODULE = frozenset(
    "__builtins__ __cached__ __doc__ __file__ __loader__ __name__ __package__ __path__ __spec__".split()  # noqa: SIM905
)
_REACH_ANY_ATTRIBUTE = frozenset({"getattr", "hasattr", "vars", "attrgetter", "__dict__"})
_ADDRESS = re.compile(r" at 0x[0-9a-f]+")


class UnreadableError(Exception):
    """An input has no content that could be compared with another's."""


class _Sink(Packer):
    """Takes an array's or a table's bytes in place of a blob."""

    closed = False

    def __init__(self) -> None:
        self.digest = hashlib.sha256()

    def write(self, data: Any) -> int:
        self.digest.update(data)
        return memoryview(data).nbytes

    def place(self, size: int, write: Write) -> str:
        write(part := _Sink())  # type: ignore[arg-type]
        return part.digest.hexdigest()


class Fingerprint:
    def __init__(
        self,
        function: Callable[..., Any],
        args: Sequence[Any],
        kwargs: Mapping[str, Any],
        setting: Any = None,
    ) -> None:
        """`setting` is whatever else decides what the call gives."""
        self._sink = _Sink()
        self._met: dict[int, tuple[int, object]] = {}
        self._names: set[str] = set()
        """All that the code so far spells, of which some are attributes of the modules that it uses."""
        self._modules: dict[str, ModuleType] = {}
        self._in_inputs = False
        try:
            self._add(sys.implementation.cache_tag, setting, function)
            self._in_inputs = True
            self._add(tuple(args), sorted(kwargs.items(), key=lambda item: item[0]))
            self._in_inputs = False
            self._add_attributes()
        except RecursionError:
            raise UnreadableError("an input, or a value that the code uses, is nested too deep") from None
        except UnreadableError:
            raise
        except Exception as error:  # Values are asked for their content, and may raise anything.
            raise UnreadableError(
                f"an input, or a value that the code uses, cannot be compared: {type(error).__name__}"
            ) from None
        self.text = self._sink.digest.hexdigest()

    def _note(self, label: str, data: bytes | bytearray = b"") -> None:
        self._sink.write(f"{label}:{len(data)}:".encode())
        self._sink.write(data)

    def _add(self, *objects: Any) -> None:
        self._note(f"{len(objects)} things")
        for obj in objects:
            kind = type(obj)
            if kind in _ATOMS or kind is int:
                self._note(kind.__name__, (hex(obj) if kind is int else ascii(obj)).encode())
            elif kind in (bytes, bytearray):
                self._note(kind.__name__, obj)
            elif (
                kind in (tuple, list, dict, MappingProxyType) or isinstance(obj, ValuesView) or _is_lazy(obj)
            ):
                self._note(kind.__name__)
                self._add(*(obj.items() if isinstance(obj, Mapping) else obj))
            elif isinstance(obj, Set):
                self._add(kind.__name__, *sorted(obj, key=repr))
            elif describe := arrays.describer(obj):
                self._add(*describe(obj, self._sink))
            elif id(obj) in self._met:
                self._note(f"again {self._met[id(obj)][0]}")
            else:
                self._met[id(obj)] = len(self._met), obj
                self._add(*self._parts(obj))

    def _parts(self, obj: Any) -> Sequence[Any]:
        if isinstance(obj, CodeType):
            self._names.update(obj.co_names)
            # No file name and no line numbers, so that a comment or a move changes nothing.
            arguments = obj.co_argcount, obj.co_kwonlyargcount, obj.co_varnames
            return obj.co_code, obj.co_exceptiontable, obj.co_consts, obj.co_names, arguments
        if isinstance(obj, ModuleType):
            if not _is_installed(obj):
                self._modules[obj.__name__] = obj
            return "module", obj.__name__, _version(obj.__name__)
        if isinstance(obj, FunctionType) and not _lies_installed(obj.__code__.co_filename):
            return obj.__code__, obj.__defaults__, obj.__kwdefaults__, vars(obj), list(_used_by(obj))
        if isinstance(obj, type) and not _is_installed(sys.modules.get(obj.__module__)):
            own = {name: member for name, member in vars(obj).items() if name not in _OF_EVERY_CLASS}
            return obj.__qualname__, obj.__bases__, own
        if isinstance(obj, struct.Struct):
            return type(obj), obj.format
        if isinstance(obj, MethodType):
            return obj.__func__, obj.__self__
        if isinstance(obj, property | functools.cached_property):
            return (obj.fget if isinstance(obj, property) else obj.func,)
        if isinstance(obj, classmethod | staticmethod):
            return (obj.__func__,)
        wrapped = getattr(obj, "__wrapped__", None) if callable(obj) else None
        if wrapped is not None and _is_ours(obj):  # A task's own settings change no call of its function.
            return (wrapped,)
        if isinstance(obj, type | FunctionType | logging.Logger):
            module = getattr(obj, "__module__", "") or ""
            return module, getattr(obj, "__qualname__", ""), _version(module), wrapped, list(_enclosed(obj))
        return wrapped, *self._state(obj)

    def _state(self, obj: Any) -> Sequence[Any]:
        """What would be pickled of it. Nothing is."""
        reduce = copyreg.dispatch_table.get(type(obj))
        try:
            reduced = reduce(obj) if reduce else obj.__reduce_ex__(4)
        except Exception:
            if self._in_inputs:
                raise UnreadableError(f"an input of type {type(obj).__name__} cannot be compared") from None
            # A lock or a connection, say.
            return type(obj), _ADDRESS.sub("", repr(obj)), getattr(obj, "__dict__", None)
        if isinstance(reduced, str):
            return (reduced,)
        return type(obj), [list(part) if isinstance(part, Iterator) else part for part in reduced]

    def _add_attributes(self) -> None:
        done: set[tuple[str, str]] = set()
        while due := sorted(self._attributes_in_reach() - done):
            done.update(due)
            for name, attribute in due:
                self._add(name, attribute, vars(self._modules[name])[attribute])

    def _attributes_in_reach(self) -> set[tuple[str, str]]:
        reaches_any = not self._names.isdisjoint(_REACH_ANY_ATTRIBUTE)
        return {
            (name, attribute)
            for name, module in self._modules.items()
            for attribute in vars(module).keys() - _OF_EVERY_MODULE
            if reaches_any or attribute in self._names or attribute == "__getattr__"
        }


def _is_ours(obj: object) -> bool:
    return type(obj).__module__.startswith("rayflow.")


def _is_lazy(obj: object) -> bool:
    """As the outputs of a mapped task are, or the result of `map` or `zip`."""
    return _is_ours(obj) and isinstance(obj, Sequence)


def _enclosed(function: object) -> Iterator[Any]:
    for cell in function.__closure__ or () if isinstance(function, FunctionType) else ():
        try:
            yield cell.cell_contents
        except ValueError:  # It has not been assigned.
            yield None


def _used_by(function: FunctionType) -> Iterator[Any]:
    yield from _enclosed(function)
    for step in _instructions(function.__code__):
        if step.opname in ("LOAD_GLOBAL", "LOAD_NAME") and step.argval not in _OF_EVERY_MODULE:
            if step.argval == "globals":
                raise UnreadableError(f"{function.__name__} calls globals(), so it may use anything")
            yield function.__globals__.get(step.argval)
        elif step.opname == "IMPORT_NAME":
            # It may be relative.
            for name in filter(None, (step.argval, function.__globals__.get("__package__"))):
                yield from _imported(name, set())


def _instructions(code: CodeType) -> Iterator[dis.Instruction]:
    yield from dis.get_instructions(code)
    for inner in code.co_consts:
        if isinstance(inner, CodeType):
            yield from _instructions(inner)


def _imported(name: str, met: set[str]) -> Iterator[Any]:
    """What stands for an import inside a function, which has not happened and may be slow."""
    from importlib.util import find_spec

    if not (top := name.partition(".")[0]) or top in met:
        return
    met.add(top)
    try:
        spec = find_spec(top)
    except (ImportError, ValueError):
        return
    if spec is None or spec.origin in ("built-in", "frozen") or _lies_installed(spec.origin or ""):
        yield _version(top)
        return
    folders = spec.submodule_search_locations
    files = (
        [file for one in folders for file in Path(one).rglob("*.py")]
        if folders
        else [Path(spec.origin or "")]
    )
    for file in sorted(files):
        yield (source := file.read_bytes())
        for inner in _imports_in(source):
            yield from _imported(inner, met)


def _imports_in(source: bytes) -> list[str]:
    with contextlib.suppress(SyntaxError, ValueError):  # A package may hold files that it never imports.
        steps = _instructions(compile(source, "", "exec"))
        return [step.argval for step in steps if step.opname == "IMPORT_NAME"]
    return []


def _is_installed(module: ModuleType | None) -> bool:
    if module is None or module.__name__ == "__main__":
        return False
    place = getattr(module, "__file__", None) or next(iter(getattr(module, "__path__", ())), None)
    return place is None or _lies_installed(place)


def _lies_installed(path: str) -> bool:
    return path.startswith(_INSTALLED) or "/site-packages/" in path or "/dist-packages/" in path


@functools.cache
def _version(module: str) -> str | None:
    """Known only where the package has the name of its module, as most have."""
    from importlib import metadata

    top = module.partition(".")[0]
    if not top or top in sys.stdlib_module_names or top == "rayflow":
        return None
    try:
        return metadata.version(top)
    except metadata.PackageNotFoundError:
        return None
