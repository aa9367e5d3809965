import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from rayflow import DAG, task
from rayflow.blobs.scratch import Scratch
from rayflow.blobs.shelves import Folder
from rayflow.model.blobs import Draft, FindBlob, NewBlob
from rayflow.model.errors import RayflowError
from rayflow.sdk import channel, values
from rayflow.sdk.blobs import Packer

LARGE = 200_000


@pytest.fixture
def scratch(tmp_path):
    with channel.using(ask := Scratch(Folder(tmp_path).read)):
        yield ask


def stored(obj):
    with Packer() as packer:
        return values.encode(obj, packer)


def frame(rows):
    numbers = np.arange(rows)
    columns = {
        "float": numbers / 2,
        "text": numbers.astype(str),
        "int": numbers,
        "kind": pd.Categorical(numbers % 3),
        "maybe": pd.array(numbers, "Int64"),
        "day": pd.to_datetime(numbers, unit="s"),
        "zoned": pd.to_datetime(numbers, unit="s", utc=True),
    }
    return pd.DataFrame(columns, pd.Index(numbers[::-1] % 7 * 2, name="id"))


ARRAYS = {
    "plain": lambda n: np.arange(n, dtype="f8"),
    "fortran": lambda n: np.asfortranarray(np.arange(n).reshape(2, -1)),
    "strided": lambda n: np.arange(2 * n).reshape(-1, 4)[:, ::2],
    "records": lambda n: np.ones(n, [("a", ">i4"), ("b", "f8", (2,))]),
    "dates": lambda n: np.arange(n).astype("M8[s]"),
    "text": lambda n: np.arange(n).astype("U6"),
    "objects": lambda n: np.array([[1, "a"], [None, (2, 3)]], object),
    "empty": lambda n: np.zeros((0, 3)),
    "scalar": lambda n: np.array(1.5),
}


@pytest.mark.parametrize("size", [4, LARGE])
@pytest.mark.parametrize("make", ARRAYS.values(), ids=ARRAYS)
def test_an_array_comes_back_the_same_and_writable(scratch, make, size):
    back = values.decode(stored(array := make(size)))
    np.testing.assert_array_equal(back, array, strict=True)
    assert back.flags.writeable and back.flags.aligned
    assert back.flags.fnc == array.flags.fnc


@pytest.mark.parametrize("rows", [3, LARGE])
def test_pandas_and_arrow_values_come_back_the_same(scratch, rows):
    table = pa.table({"n": range(rows), "text": ["x"] * rows})
    tables = [table, table.to_batches()[0], table["n"], table["text"].chunk(0)]
    frames = [frame(rows), pd.DataFrame(np.ones((rows, 3))), pd.DataFrame({"a": [[1], [2, 3]]})]
    frames += [frames[0].groupby(["kind", "text"]).agg({"int": ["min", "max"]}), frames[0].iloc[:0, [0, 2]]]
    back = values.decode(stored({"frames": frames, "series": frames[0]["float"], "tables": tables}))
    for theirs, mine in zip(back["frames"], frames, strict=True):
        pd.testing.assert_frame_equal(theirs, mine)
    pd.testing.assert_series_equal(back["series"], frames[0]["float"])
    assert [(type(one), one) for one in back["tables"]] == [(type(one), one) for one in tables]


def test_a_column_of_objects_keeps_its_integers_or_is_refused_by_name(scratch):
    ids = pd.Series([2**60 + 1, None], dtype=object)
    assert values.decode(stored(ids)).tolist() == ids.tolist()
    with pytest.raises(TypeError, match="the column 'price' of a DataFrame cannot be stored"):
        stored(pd.DataFrame({"n": [1, 2], "price": [1, "x"]}))


def test_a_reader_that_writes_changes_only_its_own(scratch):
    value = stored([np.zeros(LARGE), frame(LARGE)])
    array, table = values.decode(value)
    array += 1
    table.iloc[0] = table.iloc[1]
    assert table.iloc[0].equals(table.iloc[1])
    array, table = values.decode(value)
    assert not array.any()
    pd.testing.assert_frame_equal(table, frame(LARGE))


@pytest.mark.skipif(sys.platform != "linux", reason="it reads /proc")
def test_arrays_columns_and_tables_are_mapped_and_not_copied(scratch):
    value = stored([np.zeros(LARGE), frame(LARGE), pa.table({"n": range(LARGE)})])
    array, table, arrow = values.decode(value)
    lines = [line for line in Path("/proc/self/maps").read_text().splitlines() if value.blob in line]
    spans = [range(*(int(end, 16) for end in line.split()[0].split("-"))) for line in lines]
    addresses = (
        array.ctypes.data,
        table["int"].to_numpy().ctypes.data,
        arrow["n"].chunk(0).buffers()[1].address,
    )
    assert [any(address in span for span in spans) for address in addresses] == [True] * 3


def test_only_a_small_share_of_many_parts_stays_in_the_row(scratch):
    parts = [bytes([number]) * 10_000 for number in range(200)]
    value = stored(parts)
    assert len(value.data) < 256 << 10
    assert values.decode(value) == parts
    assert stored(b"small").blob is None


def test_it_is_shown_without_its_blob(scratch):
    value = stored([bytes(LARGE), np.zeros((LARGE, 2)), frame(LARGE), pa.array(range(LARGE))])
    Path(scratch(FindBlob(value.blob))).unlink()
    assert values.to_plain(value) == [
        "<200,000 bytes>",
        "<ndarray of shape (200000, 2)>",
        "<DataFrame of 200,000 rows>",
        "<Arrow Array of 200,000 rows>",
    ]
    with pytest.raises(RayflowError, match="is gone; run the task that made it again"):
        values.decode(value)


def test_a_value_over_the_limit_is_refused_and_leaves_no_file(tmp_path):
    def ask(request):
        assert isinstance(request, NewBlob)
        return Draft("a", str(tmp_path / "a"), LARGE + 1)

    with channel.using(ask), pytest.raises(ValueError, match="raise RAYFLOW_MAX_VALUE_SIZE"):
        stored([bytes(LARGE), bytes(LARGE + 1)])
    assert list(tmp_path.iterdir()) == []


def test_an_array_whose_mask_would_be_lost_is_refused(scratch):
    with pytest.raises(TypeError, match="MaskedArray cannot be stored"):
        stored(np.ma.array([1, 2], mask=[0, 1]))


def test_outputs_and_items_of_one_result_share_one_copy():
    with DAG("shared") as dag:

        @task(multiple_outputs=True)
        def make(ti=None):
            ti.xcom_push("pushed", bytes(LARGE))
            return {"a": pd.Series(np.ones(LARGE)), "b": np.full(LARGE, 2.0)}

        @task
        def each(pair):
            return pair[1].sum()

        @task
        def one(array, ti=None):
            return array.sum() + len(ti.xcom_pull("make", key="pushed"))

        made = make()
        each.expand(pair=made), one(made["b"])
    run = dag.test()
    assert (run.result("each"), run.result("one")) == ([LARGE, 2 * LARGE], 3 * LARGE)
    blob = run.tasks[0].stored_value.blob
    assert Path(run.session.blobs(FindBlob(blob))).stat().st_size == pytest.approx(2 * 8 * LARGE, abs=4096)
