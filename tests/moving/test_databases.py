"""The other two databases, each after one run of `airflow dags test`."""

from pathlib import Path
from urllib.parse import urlsplit

import pymysql

from rayflow.client.session import current_session
from rayflow.model.assets import AssetRef
from rayflow.model.entries import GetEntry, TaskScope
from rayflow.model.keys import TaskKey
from rayflow.sdk import values
from rayflow.store.cipher import new_key
from tests.moving.installations import PASSWORD, install
from tests.providers.servers import mariadb

DATE = "2024-03-29T05:00:00+00:00"
KEEP_STATE = """\
        from airflow.sdk import get_current_context
        get_current_context()["task_state_store"].set("mark", {"at": 7})
        get_current_context()["asset_state_store"][ORDERS].set("mark", {"at": 7})
        return [1, 2]
"""


def run_sales(airflow, **variables):
    airflow.run("airflow", "dags", "reserialize", **variables)
    airflow.run("airflow", "dags", "test", "sales", DATE, **variables)


def check_import(cli, airflow, *flags):
    assert cli.json("compare-airflow --dag sales --airflow-home", airflow.home, *flags) == []
    report = cli.json("import-airflow --airflow-home", airflow.home, *flags)
    assert (report["brought"]["task instances"], report["brought"]["asset events"]) == (4, 1)
    [run] = cli.json("dags list-runs sales")
    assert (run["logical_date"], run["state"]) == (DATE, "success")
    tasks = cli.json("tasks states-for-dag-run sales", run["run_id"])
    assert [task["return_value"] for task in tasks if task["task_id"] == "double"] == [2, 4]
    assert cli.json("connections get till --show-values")["password"] == PASSWORD


def test_airflow_2_on_mysql(tmp_path, cli):
    # Airflow's own environment has no driver.
    (tmp_path / "driver").mkdir()
    (tmp_path / "driver" / "pymysql").symlink_to(Path(pymysql.__file__).parent)
    driver = {"PYTHONPATH": tmp_path / "driver"}
    with mariadb() as url:
        with pymysql.connect(**_login(url)) as connection, connection.cursor() as cursor:
            cursor.execute("ALTER DATABASE shop CHARACTER SET utf8mb4")
        airflow = install("2", tmp_path / "airflow", url.replace(":", "+pymysql:", 1), **driver)
        run_sales(airflow, **driver)
        check_import(cli, airflow)


def _login(url):
    parts = urlsplit(url)
    return {"host": parts.hostname, "port": parts.port, "user": parts.username, "password": parts.password}


def test_airflow_3_on_sqlite_with_a_key(tmp_path, cli, home):
    airflow = install("3", tmp_path / "airflow")
    file = airflow.home / "dags" / "shop.py"
    file.write_text(file.read_text().replace("        return [1, 2]\n", KEEP_STATE))
    run_sales(airflow)
    refusal = cli.refusal("import-airflow --airflow-home", airflow.home, "--fernet-key", key := new_key())
    assert "the Fernet key does not open Airflow's Variable" in refusal and key not in refusal
    assert "no key was found" in cli.refusal("import-airflow --database-url", airflow.url)
    assert list(home.iterdir()) == []
    before = (airflow.home / "airflow.db").read_bytes()
    check_import(cli, airflow)
    assert (airflow.home / "airflow.db").read_bytes() == before
    entries, [run_id] = current_session()[0].store.entries, cli.column("run_id", "dags list-runs sales")
    for scope in (AssetRef(name="s3://shop/orders"), TaskScope(TaskKey("sales", run_id, "extract"))):
        assert values.decode(entries.answer(GetEntry(scope, "mark")).value) == {"at": 7}
