"""The DAGs that the tests move. Nothing here shows which Airflow they are for, so the import has to say."""

import os
from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal

from airflow import DAG, Dataset
from airflow.decorators import task
from airflow.models import Variable
from airflow.operators.bash import BashOperator
from airflow.operators.empty import EmptyOperator

ORDERS, PRICES = Dataset("s3://shop/orders"), Dataset("s3://shop/prices")
# With no zone, so it is in that of airflow.cfg.
FIRST = datetime(2024, 3, 29)
DAILY = {
    "schedule": "0 6 * * *",
    "start_date": FIRST,
    "end_date": FIRST + timedelta(days=int(Variable.get("days")) - 1, hours=7),
    "catchup": True,
}


@dataclass
class Basket:
    items: int


def note(*words):
    with open(os.environ["LEDGER"], "a") as ledger:  # noqa: PTH123
        print(*words, file=ledger)


with DAG("sales", max_active_runs=1, **DAILY):

    @task(depends_on_past=True, outlets=[ORDERS], pool="warehouse")
    def extract(ds=None, ti=None):
        note("sales", ds)
        when = datetime(2024, 1, 2, 3, 4, 5, 6, UTC)
        kept = [when, date(2024, 1, 2), timedelta(hours=1), Decimal("1.5"), {1}, (1, 2), "żółć", 0.1 + 0.2]
        ti.xcom_push("kept", kept)
        ti.xcom_push("basket", Basket(3))
        return [1, 2]

    @task
    def double(number):
        return number * 2

    report = BashOperator(
        task_id="report",
        bash_command="echo {{ ds }} {{ data_interval_end }} {{ var.value.region }} {{ conn.till.password }}"
        " {{ ti.xcom_pull(task_ids='extract')[0] }} > /dev/null",
    )
    double.expand(number=extract()) >> report


with DAG("strict", max_active_runs=2, **DAILY):

    @task(depends_on_past=True)
    def load(ds=None):
        note("strict", ds)
        if ds == "2024-03-29":
            raise ValueError("the first day fails, so the second waits")

    @task.branch
    def choose(ds=None):
        note("chosen", ds)
        return "load"

    choose() >> [load(), EmptyOperator(task_id="unchosen")]


with DAG("follower", schedule=[ORDERS], start_date=FIRST):
    EmptyOperator(task_id="follow")

with DAG("margins", schedule=[ORDERS, PRICES], start_date=FIRST):
    EmptyOperator(task_id="join")

with DAG("by_hand", schedule=None, start_date=FIRST):
    EmptyOperator(task_id="nothing")

with DAG("resting", schedule="@daily", start_date=FIRST, catchup=True, is_paused_upon_creation=True):
    EmptyOperator(task_id="nothing")
