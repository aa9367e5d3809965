"""The DAG folder of the head. The workers have none."""

import os
import socket
import time
from datetime import timedelta
from pathlib import Path

from rayflow import DAG, get_current_context, task

with DAG("tagged"):

    def where():
        print(f"hello from {socket.gethostname()}")
        return [socket.gethostname(), os.environ.get("CUDA_VISIBLE_DEVICES")]

    task(where, task_id="etl", queue="etl")()
    task(where, task_id="gpu", num_gpus=1)()
    task(where, task_id="label", label_selector={"disk": "ssd"})()
    task(lambda _: where(), task_id="plain").expand(_=range(6))

with DAG("backlog"):

    @task
    def wait(_):
        while not (Path.home() / "go").exists():
            time.sleep(0.1)

    wait.expand(_=range(12))

with DAG("nested"):

    @task(queue="etl")
    def direct():
        import ray

        return ray.get(ray.remote(num_gpus=1)(lambda: where()).remote())

    direct()

with DAG("own_environment", default_args={"runtime_env": {"pip": ["cowsay"]}, "queue": "etl"}):

    @task
    def moo():
        import cowsay

        return [cowsay.__file__, Path(cowsay.__file__).stat().st_ctime]

    moo() >> moo.override(task_id="again")()

with DAG("interrupted"):

    @task(retries=1, retry_delay=timedelta(0))
    def hold():
        """The first try never ends by itself. Each leaves the times at which it was alive on its machine."""
        context = get_current_context()
        attempt = context["ti"].try_number
        print(f"try {attempt} is on {socket.gethostname()}")
        with (Path.home() / f"{context['run_id']}.{attempt}").open("a", buffering=1) as ledger:
            while ledger.write(f"{time.time()}\n") and attempt == 1:
                time.sleep(0.1)

    hold()
