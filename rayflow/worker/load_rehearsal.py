"""Does what each fork that loads a DAG file would do first: import, fill caches, and specialise bytecode."""

import contextlib
import os
import tempfile
from collections.abc import Callable
from pathlib import Path

from rayflow.loader.imports import LocalImports
from rayflow.sdk.site import read_site

_REHEARSAL = """\
from datetime import datetime
from airflow.providers.standard.operators.bash import BashOperator
from airflow.providers.standard.operators.empty import EmptyOperator
from airflow.providers.standard.operators.python import PythonOperator
from airflow.sdk import DAG, task
with DAG("rehearsal", schedule="0 6 * * *", start_date=datetime(2027, 1, 1)):
    EmptyOperator(task_id="a") >> BashOperator(task_id="b", bash_command="{{ ds }}")
    task(lambda: 1, task_id="c")()
"""


def rehearse_loading(load: Callable[[Path], object], times: int = 12) -> None:
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "dags", "rehearsal.py")
        file.parent.mkdir()
        file.write_text(_REHEARSAL)
        # In an empty home, so that none of the user's plugins or policies runs in this process.
        own = dict(os.environ)
        os.environ.clear()
        os.environ.update(AIRFLOW_HOME=folder, RAYFLOW_HOME=folder)
        try:
            for _ in range(times):
                load(file)
        finally:
            LocalImports.uninstall_all()
            os.environ.clear()
            os.environ.update(own)
    with contextlib.suppress(Exception):  # A bad airflow.cfg is reported with each file that reads it.
        read_site()
