"""Logs under the storage URL: a folder, and a bucket of a stand-in for S3."""

import secrets
from datetime import UTC, datetime, timedelta

import fsspec
import pytest
from moto.server import ThreadedMotoServer

from rayflow.model.dialects import AirflowVersion
from rayflow.model.errors import RayflowError
from rayflow.model.keys import RunKey, TaskKey
from rayflow.model.leader import Holder
from rayflow.model.records import LogChunk, RunRecord
from rayflow.model.states import RunState, RunType
from rayflow.store import Store

KEY = TaskKey("etl", "manual::1", "load")
THEN = datetime(2100, 1, 1, tzinfo=UTC)
LINES = [b"line %03d\n" % number for number in range(150)]
WHOLE = b"".join(LINES)


def opened(database_url, home, url):
    store = Store.open(database_url, home)
    store.logs.storage.url = url
    run = RunRecord(
        key=RunKey(KEY.dag_id, KEY.run_id),
        version_id="v",
        airflow_version=AirflowVersion.THREE,
        run_type=RunType.MANUAL,
        state=RunState.FAILED,
        run_after=THEN,
        end_date=THEN,
    )
    chunks = [LogChunk(KEY, 1, 7, number * len(line), line) for number, line in enumerate(LINES)]
    store.journal.commit(store.leader.claim(Holder("me", "", 0), 60), [run, *chunks])
    return store


def stored(url):
    files, root = fsspec.url_to_fs(url, use_listings_cache=False)
    return [files.cat_file(path) for path in files.find(f"{root}/logs")]


@pytest.fixture
def rows(postgres, home, tmp_path):
    with opened(postgres.create_database(), home, str(tmp_path)) as store:
        yield store


@pytest.fixture
def bucket(monkeypatch):
    pytest.importorskip("s3fs")
    server = ThreadedMotoServer("127.0.0.1", 0, verbose=False)
    server.start()
    place = {"endpoint_url": f"http://127.0.0.1:{server.get_host_and_port()[1]}", "key": "k", "secret": "s"}
    monkeypatch.setitem(fsspec.config.conf, "s3", place)
    fsspec.filesystem("s3").mkdir(name := secrets.token_hex(4))
    yield f"s3://{name}/rayflow"
    server.stop()


def test_an_ended_runs_logs_go_to_the_storage_read_as_before_and_are_cleaned(database_url, home, bucket):
    with opened(database_url, home, bucket) as store:
        store.logs.archive(THEN - timedelta(seconds=1))
        assert stored(bucket) == []
        store.logs.archive(THEN)
        assert stored(bucket) == [WHOLE] == [b"".join(store.logs.read(KEY, 1))]
        assert store.upkeep.clean_runs(THEN + timedelta(days=1), dry_run=False)["dag_run"] == 1
        assert stored(bucket) == []


def test_a_moved_log_leaves_the_database_and_what_comes_later_follows_it(rows, tmp_path):
    rows.logs.archive(THEN)
    rows.logs.append([LogChunk(KEY, 1, 8, 0, b"callback")])
    whole = WHOLE + b"callback"
    for in_storage in (WHOLE, whole):
        assert stored(str(tmp_path)) == [in_storage]
        assert b"".join(rows.logs.read(KEY, 1)) == whole
        assert rows.views.logs.size(KEY, 1) == len(whole)
        assert rows.views.logs.read(KEY, 1, 5, len(whole) - 2) == whole[5:-2]
        rows.logs.archive(THEN)
    rows.logs.storage.url = None
    with pytest.raises(RayflowError, match="set RAYFLOW_STORAGE_URL"):
        list(rows.logs.read(KEY, 1))


def test_a_log_that_is_moved_while_it_is_read_is_read_whole(rows):
    reading = rows.logs.read(KEY, 1)
    first = next(reading)
    rows.logs.archive(THEN)
    assert first != WHOLE == first + b"".join(reading)


def test_a_log_stays_in_the_database_until_the_storage_takes_it(rows, tmp_path):
    (tmp_path / "logs").write_text("in the way")
    with pytest.raises(OSError):
        rows.logs.archive(THEN)
    assert b"".join(rows.logs.read(KEY, 1)) == WHOLE
    (tmp_path / "logs").unlink()
    rows.logs.archive(THEN)
    assert stored(str(tmp_path)) == [WHOLE]
