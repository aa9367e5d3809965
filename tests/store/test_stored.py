"""A database of each released schema opens whole, and its unfinished work goes on.

`python -m tests.store.test_stored` stores one for the current schema. Never remake an older one.
"""

import contextlib
import os
import shutil
import sqlite3
import tempfile
from datetime import UTC, date, datetime
from decimal import Decimal
from pathlib import Path

import pytest
from sqlalchemy import create_engine

from rayflow.client import accounts, assets, dags, pools, variables
from rayflow.client.run import Run
from rayflow.client.session import Session, current_session
from rayflow.model.assets import AssetRef
from rayflow.model.entries import GetEntry, TaskScope
from rayflow.model.keys import RunKey, TaskKey
from rayflow.model.requests import GetXComs
from rayflow.sdk import values
from rayflow.store import Store, tables
from rayflow.store.schema import REVISION
from tests.instances import command, standalone, wait_until

STORED = Path(__file__).with_name("stored")
KEY = "c3RvcmVkLWZpeHR1cmVzLW9ubHktbm90LWEtc2VjcmU="
FOLDER = Path("/tmp/rayflow-stored/dags")
"""A bundle names the folder that it came from, which must be one that no machine has."""

SOURCE = """\
from datetime import date, datetime, timedelta
from decimal import Decimal
import numpy, pandas, pyarrow
from airflow.providers.standard.operators.hitl import ApprovalOperator
from airflow.sdk import DAG, Asset, Param, Variable, task

with DAG("kept", schedule="0 6 * * *", start_date=datetime(2099, 1, 1),
         params={"n": Param(2, type="integer")}, is_paused_upon_creation=False):
    @task(retries=1, retry_delay=timedelta(0), pool="narrow", outlets=[Asset("s3://kept")])
    def first(ti=None, task_state_store=None, asset_state_store=None):
        assert ti.try_number == 2
        task_state_store.set("job", 7, retention=timedelta.max)
        asset_state_store.set("mark", "2027")
        tables = [numpy.arange(2), pandas.DataFrame({"n": [1], "s": ["a"]}), pyarrow.table({"n": [1]})]
        ti.xcom_push("tables", tables)
        ti.xcom_push("secret", Variable.get("db_password"))
        return [date(2027, 1, 2), Decimal("1.50")]

    @task(cache=True)
    def each(value):
        return value

    @task
    def last(ti=None):
        return ti.xcom_pull(task_ids="first", key="secret")[::-1]

    each.expand(value=first()) >> ApprovalOperator(task_id="ask", subject="Go on?") >> last()
"""
RUN = RunKey("kept", "unfinished")


def restore(dump, home):
    with contextlib.closing(sqlite3.connect(home / "rayflow.db")) as connection:
        connection.executescript(dump.read_text())


def copy_to_postgres(home, url):
    """Both databases have one schema, so the migrated rows must mean the same in either."""
    Store.open(url, home).close()
    source, target = (
        create_engine(f"sqlite:///{home / 'rayflow.db'}"),
        create_engine(url.replace(":", "+psycopg2:", 1)),
    )
    with source.connect() as reading, target.begin() as writing:
        for table in tables.metadata.sorted_tables:
            writing.execute(table.delete())
            if rows := reading.execute(table.select()).mappings().all():
                writing.execute(table.insert(), rows)
    source.dispose()
    target.dispose()


def test_the_current_schema_has_a_stored_database():
    assert (STORED / f"{REVISION}.sql").exists()


@pytest.mark.parametrize("dump", sorted(STORED.glob("*.sql")), ids=lambda dump: dump.stem)
def test_it_opens_whole(dump, home, database_url):
    restore(dump, home)
    Store.open(f"sqlite:///{home / 'rayflow.db'}", home).close()
    if database_url.startswith("postgres"):
        copy_to_postgres(home, database_url)
    with contextlib.closing(Session(Store.open(database_url, home, KEY), None)) as session:
        run = Run(session, RUN)
        assert run.record.conf == {"n": 3}
        assert run.result("each") == [date(2027, 1, 2), Decimal("1.50")]
        assert [(task.task_id, task.state, task.try_number) for task in run.tasks] == [
            ("first", "success", 2),
            *[("each", "success", 1)] * 2,
            ("ask", "deferred", 1),
            ("last", None, 0),
        ]
        assert dags.next_executions(session, "kept")[0].run_after == datetime(2099, 1, 1, 6, tzinfo=UTC)
        assert session.store.dags.all()[0].was_unpaused
        assert pools.get_pool(session, "narrow").slots == 2
        assert len(assets.list_events(session)) == 1
        assert accounts.authenticate(session, "admin", "stored", "here").roles == ("Admin",)
        assert len(session.store.journal.snapshot().waits) == 1
        if dump.stem >= "0004":
            check_values(session.store)


def check_values(store):
    scopes = {"job": TaskScope(TaskKey(RUN.dag_id, RUN.run_id, "first")), "mark": AssetRef(uri="s3://kept/")}
    entries = [store.entries.answer(GetEntry(scope, key)) for key, scope in scopes.items()]
    assert [values.decode(entry.value) for entry in entries] == [7, "2027"]
    array, frame, table = values.decode(store.runs.xcoms(GetXComs(RUN, ("first",), "tables"))[0].value)
    assert (list(array), frame.to_dict("list"), table.to_pydict()) == (
        [0, 1],
        {"n": [1], "s": ["a"]},
        {"n": [1]},
    )


@pytest.mark.parametrize("dump", sorted(STORED.glob("*.sql")), ids=lambda dump: dump.stem)
def test_its_unfinished_run_goes_on_from_the_stored_code(dump, home, tmp_path, monkeypatch):
    restore(dump, home)
    monkeypatch.setenv("RAYFLOW_FERNET_KEY", KEY)
    (tmp_path / "kept.py").write_text(SOURCE.replace("[::-1]", "[:0]"))
    with standalone(tmp_path):
        assert command("approvals", "respond", RUN.dag_id, RUN.run_id, "ask", "Approve").returncode == 0
        run = Run(current_session()[0], RUN)
        wait_until(lambda: run.state == "success")
    assert run.result("last") == "hsifdrows"


def store_one():
    FOLDER.mkdir(parents=True)
    (FOLDER / "kept.py").write_text(SOURCE)
    with tempfile.TemporaryDirectory() as home:
        os.environ.update(RAYFLOW_HOME=home, RAYFLOW_FERNET_KEY=KEY, RAYFLOW_ADMIN_PASSWORD="stored")
        with standalone(FOLDER):
            session = current_session()[0]
            variables.set_variable(session, "db_password", "swordfish")
            pools.set_pool(session, "narrow", 2, None)
            dags.trigger(session, RUN.dag_id, run_id=RUN.run_id, conf={"n": 3})
            wait_until(lambda: "deferred" in [task.state for task in Run(session, RUN).tasks])
        session.close()
        with contextlib.closing(sqlite3.connect(Path(home, "rayflow.db"))) as connection:
            (STORED / f"{REVISION}.sql").write_text("\n".join(connection.iterdump()) + "\n")
    shutil.rmtree(FOLDER.parent)


if __name__ == "__main__":
    store_one()
