from rayflow.client.moving.installation import Installation
from tests.moving.installations import PASSWORD


def differences(cli, airflow, *flags):
    rows = cli.json("compare-airflow --airflow-home", airflow.home, *flags, status=1)
    return {(row["dag_id"], row["where"].rpartition(" ")[2], row["what"]): row for row in rows}


def edit(file, *pairs):
    text = file.read_text()
    for old, new in pairs:
        assert old in text
        text = text.replace(old, new)
    file.write_text(text)


def test_the_same_files_show_no_difference_and_nothing_is_written(airflow, cli, home):
    ledger = airflow.ledger.read_text()
    for period in ((), ("-s", "2024-03-01", "-e", "2024-04-30"), ("-s", "2024-03-30")):
        done = cli("compare-airflow --airflow-home", airflow.home, *period)
        assert done.out == "" and "no difference" in done.err and " 0 templates" not in done.err
    assert airflow.ledger.read_text() == ledger
    assert list(home.iterdir()) == []


def test_only_the_events_that_a_dag_took_are_read_for_it(airflow):
    with Installation(airflow.home, None, None) as found:
        counts = [sum(map(len, found.inventory.events(taken_by))) for taken_by in ("follower", "margins")]
    assert counts == [2, 0]


def test_planted_differences_in_tasks_and_templates_are_found(airflow, cli):
    edit(
        airflow.home / "dags" / "shop.py",
        ("echo {{ ds }}", "echo {{ ds_nodash }}"),
        ("double.expand(number=extract()) >> report", "double.expand(number=extract())"),
        ('task_id="unchosen"', 'task_id="other"'),
        ('"resting"', '"renamed"'),
    )
    found = differences(cli, airflow)
    assert sorted(found) == [
        ("resting", "", "DAG"),
        ("sales", "report", "template bash_command"),
        ("sales", "report", "upstream tasks"),
        ("strict", "other", "task"),
        ("strict", "unchosen", "task"),
    ]
    template = found["sales", "report", "template bash_command"]
    assert template["airflow"].startswith("echo 2024-03-30") and template["rayflow"].startswith(
        "echo 20240330"
    )
    assert PASSWORD not in repr(found)


def test_the_other_airflow_version_is_found(airflow, cli, monkeypatch):
    monkeypatch.setenv("RAYFLOW_AIRFLOW_VERSION", "3" if airflow.major == "2" else "2")
    found = differences(cli, airflow, "--dag", "strict")
    assert ("strict", "scheduled__2024-03-29T05:00:00+00:00", "data interval") in found


def test_runs_that_only_one_would_make_are_found(airflow, cli):
    file = airflow.home / "dags" / "shop.py"
    edit(file, ('"0 6 * * *"', '"0 6 29 * *"'))
    assert ("strict", "scheduled__2024-03-30T05:00:00+00:00", "scheduled run") in differences(cli, airflow)
    edit(file, ('"0 6 29 * *"', '"0 6 * * *"'), ('"start_date": FIRST', '"start_date": FIRST - timedelta(3)'))
    found = differences(cli, airflow, "--dag", "strict", "-s", "2024-03-01")
    assert [(row["airflow"], row["rayflow"]) for row in found.values()] == [("none", "3")]
