"""The files that the always-on services are measured with. `write` fills in the `$` names."""

from pathlib import Path
from string import Template

FIRST_TASK = """\
import time
from pathlib import Path

from airflow.sdk import DAG, task

with DAG("first_task", schedule=None):
    task(lambda: Path("$ledger").write_text(str(time.time())), task_id="stamp")()
"""

ORDINARY = """\
from datetime import datetime

from airflow.providers.standard.operators.bash import BashOperator
from airflow.providers.standard.operators.python import PythonOperator
from airflow.sdk import DAG

for number in range($count):
    with DAG(f"${name}_{number}", schedule=$schedule, start_date=datetime.fromisoformat("$start")):
        (
            BashOperator(task_id="extract", bash_command="echo {{ run_id }}")
            >> PythonOperator(task_id="transform", python_callable=lambda: None)
            >> BashOperator(task_id="load", bash_command="true")
        )
"""

TRIGGERS = """\
import asyncio
import time

from airflow.triggers.base import BaseTrigger, TriggerEvent


class Later(BaseTrigger):
    def __init__(self, seconds):
        super().__init__()
        self.seconds = seconds

    def serialize(self):
        return "waits.Later", {"seconds": self.seconds}

    async def run(self):
        with open("$ledger", "a") as ledger:
            ledger.write(".")
        await asyncio.sleep(self.seconds)
        yield TriggerEvent(time.time())
"""

RESUMING = """\
import time
from pathlib import Path

from airflow.sdk import DAG, BaseOperator
from waits import Later


class Wait(BaseOperator):
    def execute(self, context):
        self.defer(trigger=Later(0.5), method_name="resume")

    def resume(self, context, event):
        Path("$ledger").write_text(str(time.time() - event))


with DAG("resuming", schedule=None):
    Wait(task_id="wait")
"""

WAITING = """\
from airflow.sdk import DAG, BaseOperator
from airflow.triggers.base import StartTriggerArgs
from waits import Later


class Wait(BaseOperator):
    start_from_trigger = True
    start_trigger_args = StartTriggerArgs("waits.Later", "execute", {"seconds": 86400})

    def execute(self, context, event=None):
        raise RuntimeError("it should still be waiting")


with DAG("waiting", schedule=None, max_active_tasks=1000, max_active_runs=1000):
    for number in range($count):
        Wait(task_id=f"wait_{number}")
"""

SLEEPERS = """\
import os
import time

from airflow.sdk import DAG, task


def hold():
    with open("$ledger", "a") as ledger:
        ledger.write(".")
    while os.path.exists("$ledger"):
        time.sleep(0.2)


for dag_id, body in {"sleepers": lambda: time.sleep(5), "holders": hold}.items():
    with DAG(dag_id, schedule=None, max_active_tasks=256):
        for number in range($count):
            task(body, task_id=f"task_{number}")()
"""


def write(file: Path, template: str, **names: object) -> None:
    file.write_text(Template(template).substitute(names, name=file.stem))
