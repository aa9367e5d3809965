"""Reads plain data out of a pickle's opcodes. Unpickling could run any code; this imports and calls nothing.

Airflow 2 pickles each run's conf, and XComs too if it was told to.
"""

import pickletools
from typing import Any

_LITERALS = frozenset(
    """INT BININT BININT1 BININT2 LONG LONG1 LONG4 FLOAT BINFLOAT UNICODE BINUNICODE SHORT_BINUNICODE
    BINUNICODE8 BINBYTES SHORT_BINBYTES BINBYTES8""".split()  # noqa: SIM905
)
_CONSTANTS = {"NONE": None, "NEWTRUE": True, "NEWFALSE": False, "EMPTY_TUPLE": ()}
_EMPTY = {"EMPTY_DICT": dict, "EMPTY_LIST": list, "EMPTY_SET": set}
_TAKEN = {"APPEND": 1, "SETITEM": 2, "TUPLE1": 1, "TUPLE2": 2, "TUPLE3": 3}
_TO_THE_MARK = ("APPENDS", "SETITEMS", "ADDITEMS", "TUPLE", "FROZENSET")


def is_pickle(data: bytes) -> bool:
    return data.startswith(b"\x80")


def plain_data(data: bytes) -> Any:
    """Raises `ValueError` if it holds more than numbers, text and the built-in collections."""
    stack: list[Any] = []
    marks: list[int] = []
    memo: dict[Any, Any] = {}
    try:
        for opcode, argument, _ in pickletools.genops(data):
            name = opcode.name
            if name in _LITERALS or name in _CONSTANTS:
                stack.append(_CONSTANTS.get(name, argument))
            elif name in _EMPTY:
                stack.append(_EMPTY[name]())
            elif name == "MARK":
                marks.append(len(stack))
            elif name in ("MEMOIZE", "BINPUT", "LONG_BINPUT"):
                memo[len(memo) if argument is None else argument] = stack[-1]
            elif name in ("BINGET", "LONG_BINGET"):
                stack.append(memo[argument])
            elif name in _TAKEN or name in _TO_THE_MARK:
                start = len(stack) - _TAKEN[name] if name in _TAKEN else marks.pop()
                items, stack[start:] = stack[start:], []
                _gather(name, items, stack)
            elif name not in ("PROTO", "FRAME", "STOP"):
                raise ValueError("it is a pickled object")
        return stack[-1]
    except (LookupError, TypeError, AttributeError):
        raise ValueError("it is a damaged pickle") from None


def _gather(name: str, items: list[Any], stack: list[Any]) -> None:
    if name.startswith("APPEND"):
        stack[-1].extend(items)
    elif name.startswith("SETITEM"):
        stack[-1].update(zip(items[::2], items[1::2], strict=True))
    elif name == "ADDITEMS":
        stack[-1].update(items)
    else:
        stack.append(frozenset(items) if name == "FROZENSET" else tuple(items))
