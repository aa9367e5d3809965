import os
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from rayflow.blobs.copies import Copies
from rayflow.blobs.shelves import gone
from rayflow.model.blobs import PIECE_SIZE
from rayflow.model.errors import RayflowError


def source_of(data, asked=None):
    def source(name, start):
        if asked is not None:
            asked.append(start)
        return data[start : start + PIECE_SIZE]

    return source


def lacking(name, start):
    raise gone(name)


def test_readers_that_ask_at_once_fetch_it_once(tmp_path):
    data, asked = bytes(range(256)) * (PIECE_SIZE // 256), []
    with ThreadPoolExecutor(4) as pool:
        paths = set(pool.map(lambda _: Copies(tmp_path, 1).obtain("a", [source_of(data, asked)]), range(4)))
    assert [path.read_bytes() == data for path in paths] == [True]
    assert asked == [0, PIECE_SIZE]


def test_a_source_that_fails_midway_leaves_nothing_in_the_copy(tmp_path):
    def dying(name, start):
        return lacking(name, start) if start else bytes(PIECE_SIZE)

    assert Copies(tmp_path, 1).obtain("a", [dying, source_of(b"whole")]).read_bytes() == b"whole"


def test_a_place_out_of_reach_is_named_before_one_that_lacks_it(tmp_path):
    def refusing(name, start):
        raise RayflowError("access denied")

    with pytest.raises(RayflowError, match="access denied"):
        Copies(tmp_path, 1).obtain("a", [lacking, refusing, lacking])
    assert not (tmp_path / "a").exists()


def test_the_copies_used_longest_ago_make_room_but_not_those_in_use(tmp_path):
    copies = Copies(tmp_path, 250)
    for name, idle in {"stale": 90_000, "old": 300, "used": 400, "newer": 200}.items():
        (tmp_path / name).write_bytes(bytes(100))
        os.utime(tmp_path / name, (time.time() - idle,) * 2)
    copies.obtain("used", [lacking])
    copies.trim()
    assert sorted(file.name for file in tmp_path.iterdir()) == ["newer", "used"]
    copies.obtain("large", [source_of(bytes(1000))])
    assert sorted(file.name for file in tmp_path.iterdir()) == ["large", "used"]
