"""Blobs and entries, on each kind of database."""

from datetime import UTC, datetime, timedelta

import pytest

from rayflow.model.assets import AssetRef
from rayflow.model.blobs import PIECE_SIZE, new_name
from rayflow.model.entries import GetEntry, PutEntry
from rayflow.model.errors import NotFoundError, RayflowError
from rayflow.model.values import Value
from rayflow.store import Store


@pytest.fixture
def opened(database_url, home):
    with Store.open(database_url, home) as store:
        yield store


def test_pieces_may_come_in_any_order_and_twice_and_go_only_when_old_and_unused(opened):
    blobs, name, first = opened.blobs, new_name(), bytes(range(256)) * (PIECE_SIZE // 256)
    for start, piece in ((PIECE_SIZE, b"end"), (0, first), (PIECE_SIZE, b"end")):
        blobs.own.write(name, start, piece)
    assert (blobs.piece(name, 0) == first, blobs.piece(name, PIECE_SIZE)) == (True, b"end")

    now, minute = datetime.now(UTC), timedelta(minutes=1)
    assert blobs.remove_unused(now - minute, set(), dry_run=False) == 0
    assert blobs.remove_unused(now + minute, {name}, dry_run=False) == 0
    assert [blobs.remove_unused(now + minute, set(), dry_run) for dry_run in (True, False)] == [1, 1]
    with pytest.raises(NotFoundError, match="is gone"):
        blobs.piece(name, 0)


def test_a_name_is_never_a_path(opened):
    with pytest.raises(RayflowError, match="not the name of a large value"):
        opened.blobs.piece("../rayflow.db", 0)


def test_an_entry_with_a_secret_is_encrypted_and_moves_to_a_new_key_and_keeps_its_blob(opened):
    scope, value = AssetRef("orders"), Value("json", b'"swordfish"', ("swordfish",), new_name())
    opened.entries.answer(PutEntry(scope, "token", value))
    assert [opened.rotate_key() for _ in range(3)] == [1, 1, 1]
    assert opened.entries.answer(GetEntry(scope, "token")).value == value
    assert opened.upkeep.values_in_use() == {value.blob}
