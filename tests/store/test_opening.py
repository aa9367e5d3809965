import gc
import subprocess
import sys

import pytest
from alembic.script import ScriptDirectory
from sqlalchemy import inspect, text

from rayflow.model.commands import CancelRun
from rayflow.model.errors import DatabaseUnavailableError, RayflowError
from rayflow.model.leader import Holder
from rayflow.store import Store, schema, tables
from rayflow.store.database import Database
from tests.postgres import free_port
from tests.store.records import KEY, RUN, task, xcom


@pytest.fixture
def database(database_url):
    database = Database.at(database_url)
    yield database
    database.engine.dispose()


def describe(connection):
    inspector = inspect(connection)
    facts = []
    for name in sorted(set(inspector.get_table_names()) - {schema.VERSION_TABLE}):
        facts += [name, inspector.get_columns(name), inspector.get_pk_constraint(name)]
        for index in sorted(inspector.get_indexes(name), key=lambda index: index["name"]):
            options = index.pop("dialect_options", {})
            facts += [index, {option: str(value) for option, value in options.items()}]
    return list(map(repr, facts))


def test_the_migrations_build_the_schema_of_the_tables(database):
    assert ScriptDirectory(str(schema.MIGRATIONS)).get_current_head() == schema.REVISION
    with database.transaction() as connection:
        tables.metadata.create_all(connection)
        expected = describe(connection)
        tables.metadata.drop_all(connection)
    schema.migrate(database)
    with database.transaction() as connection:
        assert describe(connection) == expected


def test_of_several_processes_one_migrates_and_only_it_imports_alembic(database_url, home):
    program = (
        "import pathlib, sys; from rayflow.store import Store; print(flush=True); input();"
        "Store.open(sys.argv[1], pathlib.Path(sys.argv[2])).close(); print('alembic' in sys.modules)"
    )
    command = [sys.executable, "-c", program, database_url, home / "new"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "bufsize": 0}
    processes = [subprocess.Popen(command, **pipes) for _ in range(3)]
    for process in processes:
        process.stdout.readline()
    for process in processes:
        process.stdin.write(b"\n")
    assert sorted(process.communicate()[0] for process in processes) == [b"False\n", b"False\n", b"True\n"]
    assert (home / "new").stat().st_mode & 0o777 == 0o700


def test_a_newer_database_is_refused(database, database_url, home):
    schema.migrate(database)
    database.change(text("UPDATE rayflow_version SET version_num = '9999'"))
    with pytest.raises(RayflowError, match="schema 9999, from a newer rayflow"):
        Store.open(database_url, home)


def test_airflows_database_is_refused(database, database_url, home):
    database.change(text("CREATE TABLE dag_run (id INTEGER)"))
    with pytest.raises(RayflowError, match=r"did not make \(dag_run\)"):
        Store.open(database_url, home)


def test_a_database_that_cannot_hold_all_text_is_refused(postgres, home):
    postgres.execute("CREATE DATABASE latin ENCODING 'LATIN1' TEMPLATE template0")
    with pytest.raises(RayflowError, match="LATIN1"):
        Store.open(postgres.url("latin"), home)


def test_an_unusable_database_is_named_without_its_password(home):
    (home / "notes.txt").write_text("not a database" * 100)
    urls = [
        f"postgresql://me:hunter@127.0.0.1:{free_port()}/db?password=hunter",
        f"sqlite:///{home}/notes.txt",
        f"sqlite:///{home}/no/folder.db",
    ]
    for url in urls:
        with pytest.raises(DatabaseUnavailableError, match=r"127\.0\.0\.1|notes|folder") as caught:
            Store.open(url, home)
        assert "hunter" not in str(caught.value)


def test_a_store_in_memory_may_be_dropped_unclosed(recwarn):
    """Python warns of an unclosed SQLite connection from 3.13 on."""
    Store.in_memory().journal.snapshot()
    gc.collect()
    assert not recwarn.list


def test_a_full_disk_writes_nothing_and_can_be_outlived(home):
    with Store.open(f"sqlite:///{home}/rayflow.db", home) as store:
        generation = store.leader.claim(Holder("one", "n", 1), 60)
        store.journal.commit(generation, [task()])
        connection = store.journal._writer._connection.dbapi_connection
        connection.execute("PRAGMA max_page_count = 1")
        records = [RUN, xcom(data=bytes(200_000))]
        with pytest.raises(DatabaseUnavailableError, match="full"):
            store.journal.commit(generation, records)
        assert store.runs.get(KEY) is None
        connection.execute("PRAGMA max_page_count = 100000")
        store.journal.commit(generation, records)
        assert store.runs.get(KEY) == RUN


def test_the_store_outlives_an_outage(postgres, home):
    with Store.open(postgres.create_database("outage"), home) as store:
        generation = store.leader.claim(Holder("one", "n", 1), 60)
        listener = store.listen("commands")
        store.journal.commit(generation, [task()])
        postgres.execute("ALTER DATABASE outage ALLOW_CONNECTIONS false")
        postgres.execute(
            "SELECT pg_terminate_backend(pid, 30000) FROM pg_stat_activity WHERE datname='outage'"
        )
        for use in (lambda: store.journal.commit(generation, [RUN]), store.journal.snapshot) * 2:
            with pytest.raises(DatabaseUnavailableError):
                use()
        assert not listener.wait(0)
        postgres.execute("ALTER DATABASE outage ALLOW_CONNECTIONS true")
        store.journal.commit(generation, [RUN])
        assert store.journal.snapshot().tasks == (task(),)
        assert listener.wait(30)
        store.commands.add(CancelRun(key=KEY))
        assert listener.wait(30)


def test_a_server_that_turned_read_only_is_an_outage(postgres, home):
    url = postgres.create_database("standby")
    Store.open(url, home).close()
    postgres.execute("ALTER DATABASE standby SET default_transaction_read_only = on")
    with Store.open(url, home) as store, pytest.raises(DatabaseUnavailableError, match="read-only"):
        store.journal.commit(1, [RUN])
