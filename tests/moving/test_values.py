import json
import math
import pickle
from datetime import datetime

import pendulum
import pytest
from hypothesis import given
from hypothesis import strategies as st

from rayflow.client.moving.pickles import plain_data
from rayflow.client.moving.xcoms import to_value
from rayflow.sdk import values

LEAVES = st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | st.text() | st.binary()
DATA = st.recursive(
    LEAVES | st.sets(st.integers()) | st.frozensets(st.text()),
    lambda inner: st.lists(inner) | st.lists(inner).map(tuple) | st.dictionaries(st.text(), inner),
)


@given(DATA, st.sampled_from([4, 5]))
def test_plain_data_is_read_from_a_pickle(data, protocol):
    assert plain_data(pickle.dumps([data, data], protocol)) == [data, data]


@pytest.mark.parametrize("data", [pickle.dumps(datetime(2024, 1, 1)), pickle.dumps([1])[:-3], b"\x80\x04a."])
def test_any_other_pickle_is_refused(data):
    with pytest.raises(ValueError):
        plain_data(data)


def tagged(name, data):
    return {"__classname__": name, "__version__": 1, "__data__": data}


@pytest.mark.parametrize(
    ("stored", "expected"),
    [
        (0.1 + 0.2, 0.1 + 0.2),
        (None, None),
        (json.dumps("\udc80"), "\udc80"),
        ("[Infinity]", [math.inf]),
        ('{"__rayflow__": "date"}', {"__rayflow__": "date"}),
        (json.dumps(tagged("numpy.int64", 3)), 3),
        (json.dumps(tagged("builtins.tuple", [tagged("builtins.set", [1])])), ({1},)),
        (
            json.dumps(
                tagged("pendulum.datetime.DateTime", {"timestamp": 0, "tz": ["Asia/Tokyo", "", 1, True]})
            ),
            pendulum.datetime(1970, 1, 1, 9, tz="Asia/Tokyo"),
        ),
    ],
)
def test_a_stored_xcom_keeps_its_value(stored, expected):
    assert repr(values.decode(to_value(stored, "a.py"))) == repr(expected)


@pytest.mark.parametrize("stored", [b"s3://bucket/key", "[1,", json.dumps(tagged(1, 2))])
def test_an_xcom_in_a_form_of_its_backend_is_refused(stored):
    with pytest.raises(ValueError, match="known form"):
        to_value(stored, "a.py")
