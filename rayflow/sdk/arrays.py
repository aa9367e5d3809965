"""How NumPy, pandas and Arrow values are taken apart and rebuilt, with no copy of their data and no pickle.

This module imports none of the three until it meets one of their values.
"""

import io
import re
import sys
from collections.abc import Callable
from typing import Any

from rayflow.sdk.blobs import Described, Packer, buffer_of


def describer(obj: Any) -> Callable[[Any, Packer], Described] | None:
    """A library's value can exist only if that library is imported already."""
    if (numpy := sys.modules.get("numpy")) and type(obj) in (numpy.ndarray, numpy.memmap):
        return _describe_array
    if (pandas := sys.modules.get("pandas")) and isinstance(obj, pandas.DataFrame | pandas.Series):
        return _describe_frame if isinstance(obj, pandas.DataFrame) else _describe_series
    arrow = sys.modules.get("pyarrow")
    if arrow and isinstance(obj, arrow.Table | arrow.RecordBatch | arrow.Array | arrow.ChunkedArray):
        return _describe_arrow
    return None


def _describe_array(array: Any, packer: Packer) -> Described:
    import numpy

    content = {"dtype": numpy.lib.format.dtype_to_descr(array.dtype), "shape": list(array.shape)}
    if array.dtype.kind == "O":
        return "ndarray", content | {"items": list(array.flat)}
    if array.dtype.hasobject:
        raise TypeError(f"an array of type {array.dtype} cannot be stored; convert it with astype(object)")
    order = "F" if array.flags.fnc else "C"
    data = packer.place(array.nbytes, lambda file: array.size and file.write(array.ravel(order).view("u1")))
    return "ndarray", content | {"order": order, "data": data}


def _array(content: dict[str, Any]) -> Any:
    import numpy

    if "items" in content:
        return numpy.fromiter(content["items"], object).reshape(content["shape"])
    dtype = numpy.lib.format.descr_to_dtype(content["dtype"])
    # `frombuffer` refuses to make pointers of stored bytes.
    flat = numpy.frombuffer(buffer_of(content["data"]), dtype)
    return flat.reshape(content["shape"], order=content["order"])


def _describe_arrow(data: Any, packer: Packer) -> Described:
    import pyarrow

    kinds = ("Table", "RecordBatch", "ChunkedArray", "Array")
    kind = next(name for name in kinds if isinstance(data, getattr(pyarrow, name)))
    rows = pyarrow.record_batch([data], [""]) if kind == "Array" else data
    rows = pyarrow.table([data], [""]) if kind == "ChunkedArray" else rows

    def write(sink: Any) -> None:
        with pyarrow.ipc.new_stream(sink, rows.schema) as stream:
            stream.write(rows)

    write(counter := pyarrow.MockOutputStream())
    return "arrow", {"kind": kind, "rows": len(data), "data": packer.place(counter.size(), write)}


def _arrow(content: dict[str, Any]) -> Any:
    import pyarrow

    stream, kind = pyarrow.ipc.open_stream(pyarrow.py_buffer(buffer_of(content["data"]))), content["kind"]
    rows = stream.read_all() if kind in ("Table", "ChunkedArray") else stream.read_next_batch()
    return rows.column(0) if kind.endswith("Array") else rows


def _describe_frame(frame: Any, packer: Packer) -> Described:
    """Each column of numbers is an array of its own, which a reader can both share and write into."""
    import numpy
    import pyarrow

    names = [str(number) for number in range(frame.shape[1])]
    numbered = frame.copy(deep=False)
    numbered.columns = names
    arrays = {
        name: numbered[name].to_numpy()
        for name, dtype in numbered.dtypes.items()
        if isinstance(dtype, numpy.dtype) and not dtype.hasobject
    }
    try:
        rest = pyarrow.Table.from_pandas(numbered[[name for name in names if name not in arrays]])
    except (pyarrow.ArrowException, OverflowError) as error:
        number = re.search(r"for column (\d+) with", str(error.args[-1]))
        what = f"the column {frame.columns[int(number[1])]!r}" if number else "a column or the index"
        raise TypeError(
            f"{what} of a DataFrame cannot be stored ({error.args[0]}); give it one type, as with astype(str)"
        ) from None
    return "columns", {
        "labels": frame.columns.tolist(),
        "levels": list(frame.columns.names),
        "attrs": frame.attrs,
        "rows": len(frame),
        "arrays": arrays,
        "rest": rest,
    }


def _parquet(placed: str) -> Any:
    """The form that Airflow gives a DataFrame."""
    import pandas

    return pandas.read_parquet(io.BytesIO(buffer_of(placed)))


def _columns(content: dict[str, Any]) -> Any:
    import pandas

    # The copy is of the other columns only, some of which Arrow would leave read-only. Text is not copied.
    rest = content["rest"].to_pandas(integer_object_nulls=True).copy()
    arrays = {name: pandas.Series(one, rest.index, copy=False) for name, one in content["arrays"].items()}
    columns = arrays | dict(rest.items())
    frame = pandas.DataFrame(
        {name: columns[name] for name in sorted(columns, key=int)}, rest.index, copy=False
    )
    labels, levels = content["labels"], content["levels"]
    is_flat = len(levels) == 1
    frame.columns = (
        pandas.Index(labels, name=levels[0], tupleize_cols=False)
        if is_flat
        else pandas.MultiIndex.from_tuples(labels, names=levels)
    )
    frame.attrs = content["attrs"]
    return frame


def _describe_series(series: Any, packer: Packer) -> Described:
    return "series", {"name": series.name, "frame": series.to_frame("values")}


def _series(content: dict[str, Any]) -> Any:
    series = content["frame"]["values"]
    series.name = content["name"]
    return series


READERS: dict[str, tuple[Callable[[Any], Any], Callable[[Any], Any]]] = {
    "ndarray": (_array, lambda content: f"<ndarray of shape {tuple(content['shape'])}>"),
    "arrow": (_arrow, lambda content: f"<Arrow {content['kind']} of {content['rows']:,} rows>"),
    "dataframe": (_parquet, lambda _: "<DataFrame>"),
    "columns": (_columns, lambda content: f"<DataFrame of {content['rows']:,} rows>"),
    "series": (_series, lambda _: "<Series>"),
}
"""For each tag, what rebuilds its content and what shows it."""
