"""`rayflow check --against`."""

import subprocess
from datetime import UTC, datetime, timedelta

import pytest
import time_machine

NOW = datetime(2025, 3, 5, 12, tzinfo=UTC)
FILE = """\
from datetime import datetime, timedelta
from airflow import DAG
from airflow.operators.empty import EmptyOperator
with DAG("sales", schedule="@daily", start_date=datetime(2024, 1, 1), catchup=True):
    a, b = EmptyOperator(task_id="a"), EmptyOperator(task_id="b")
    a >> b
"""


@pytest.fixture
def dags(tmp_path):
    (tmp_path / "dags").mkdir()
    (tmp_path / "dags" / "sales.py").write_text(FILE)
    (tmp_path / "rayflow.toml").write_text("airflow_version = 2")
    for words in ("init -q", "add .", "-c user.name=test -c user.email=test@example.org commit -qm first"):
        subprocess.run(["git", *words.split()], cwd=tmp_path, check=True)
    return tmp_path / "dags"


@pytest.fixture
def changes(cli, dags):
    def after(old="", new="", status=0):
        (dags / "sales.py").write_text(FILE.replace(old, new))
        with time_machine.travel(NOW):
            return [row["change"] for row in cli.json("check --against HEAD", dags, status=status)["changes"]]

    return after


def test_no_change_is_said_so_and_git_is_left_alone(cli, dags, changes):
    assert changes("a >> b", "b << a  # the same") == []
    assert "No schedule, task or edge has changed since HEAD." in cli("check --against HEAD", dags).out
    status = subprocess.check_output(["git", "status", "--short", "-uno"], cwd=dags, text=True)
    assert status == " M sales.py\n"


def test_the_other_airflow_moves_ds(dags, changes):
    (dags.parent / "rayflow.toml").write_text("airflow_version = 3")
    assert changes()[:2] == ["is read as Airflow 3, not Airflow 2", "moves `ds` forward by a day"]


def test_a_renamed_dag_creates_all_its_runs_again(changes):
    assert changes('"sales"', '"sales_2"') == [
        "is removed, and gets no more runs",
        "is new",
        "creates 429 runs at once, from 2024-01-01T00:00+00:00 on",
    ]


def test_an_earlier_start_creates_nothing(changes):
    assert changes("2024", "2020") == ["start_date: 2024-01-01T00:00+00:00 -> 2020-01-01T00:00+00:00"]


def test_removing_an_end_date_catches_up(dags, changes):
    end = NOW.date() - timedelta(days=4)
    (dags / "sales.py").write_text(FILE.replace("catchup", f"end_date=datetime({end:%Y, %-m, %-d}), catchup"))
    commit = "git -c user.name=test -c user.email=test@example.org commit -qam second"
    subprocess.run(commit.split(), cwd=dags, check=True)
    assert changes()[-1] == f"creates 3 runs at once, from {end + timedelta(days=1)}T00:00+00:00 on"


def test_tasks_and_edges(changes):
    assert changes("a >> b", 'b.retries = 2; a >> EmptyOperator(task_id="c") >> b') == [
        "adds c",
        "adds a >> c, c >> b",
        "removes a >> b",
        "b: retries: 0 -> 2",
    ]


def test_a_broken_file_is_not_taken_for_a_removed_dag(changes):
    assert changes("a >> b", "a >>", status=1) == ["its file no longer loads"]


def test_a_bad_ref_or_folder_is_refused(cli, dags, tmp_path_factory):
    assert '"--all" is no commit' in cli.refusal("check --against=--all", dags)
    assert "not in a git repository" in cli.refusal("check --against HEAD", tmp_path_factory.mktemp("loose"))
