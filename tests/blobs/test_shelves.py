from datetime import UTC, datetime, timedelta

import pytest

from rayflow.blobs.shelves import open_shelf
from rayflow.model.blobs import PIECE_SIZE, new_name
from rayflow.model.errors import NotFoundError, RayflowError


def test_a_bucket_keeps_gives_and_removes_blobs_and_touches_nothing_else(lake, tmp_path):
    bucket, name, file = open_shelf("s3://lake/flows/"), new_name("abc"), tmp_path / "blob"
    file.write_bytes(data := bytes(range(256)) * (PIECE_SIZE // 256))
    for each in (name, "notes.txt"):
        bucket.upload(each, file)
    assert (bucket.read(name, 0) == data, bucket.read(name, PIECE_SIZE)) == (True, b"")

    now, hour = datetime.now(UTC), timedelta(hours=1)
    assert (bucket.stored_before(now - hour), bucket.stored_before(now + hour)) == (set(), {name})
    bucket.remove(name, now + hour)
    assert lake("") == ["flows/values/notes.txt"]
    with pytest.raises(NotFoundError, match="is gone"):
        bucket.read(name, 0)
    with pytest.raises(
        RayflowError, match=r"RAYFLOW_STORAGE_URL cannot be written to.*bucket does not exist"
    ):
        open_shelf("s3://misspelt").upload(name, file)


@pytest.mark.parametrize(("url", "problem"), [("data", "relative path"), ("nonesuch://a", "cannot be used")])
def test_a_bad_storage_url_is_named(url, problem):
    with pytest.raises(RayflowError, match=f"RAYFLOW_STORAGE_URL.*{problem}"):
        open_shelf(url)
