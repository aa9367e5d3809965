"""What a user does with cluster/own-machines.yaml, from `ray up` to `ray down`."""

import base64
import itertools
import json
import os
import re
import shutil
import subprocess
import sys
import time
import tomllib
from pathlib import Path

import yaml

from tests.instances import wait_until
from tests.postgres import postgres_server
from tests.ray_up.machines import BRIDGE, SHARED, Machine, Network

PATIENCE = 600
LEASE = 15
TAGS = {
    "worker1": """RAY_OVERRIDE_RESOURCES='{"queue:etl": 1}'""",
    "worker2": """RAY_OVERRIDE_RESOURCES='{"GPU": 1}'\nRAY_OVERRIDE_LABELS='{"disk": "ssd"}'""",
}
SUBMIT = """
import os, socket
os.environ["RAY_ADDRESS"] = "auto"
import rayflow
with rayflow.DAG("from_a_worker") as dag:
    rayflow.task(lambda: print("no database here") or 42, task_id="answer")()
run = rayflow.submit(dag).wait(120)
print(run.result("answer"), "no database here" in run.logs("answer"))
"""


class Story:
    def __init__(self, network, wheels, postgres):
        shutil.copytree(wheels, network.shared / "wheels")
        python = Path(sys.executable).resolve()
        names = ("laptop", "head", "worker1", "worker2")
        self.machines = {name: Machine(network, name, 9 + n, python) for n, name in enumerate(names)}
        self.laptop, self.head, *self.workers = self.machines.values()
        for name, tags in TAGS.items():
            (self.machines[name].home / "rayflow-node.env").write_text(tags)
        self._secrets = [postgres.password, base64.urlsafe_b64encode(os.urandom(32)).decode()]
        (self.head.home / "rayflow" / "dags").mkdir(parents=True)
        shutil.copy(Path(__file__).with_name("dags.py"), self.head.home / "rayflow" / "dags")
        (self.head.home / "rayflow" / "rayflow.toml").write_text(
            f'database_url = "{postgres.url().replace("127.0.0.1", BRIDGE)}"\n'
            f'fernet_key = "{self._secrets[1]}"\n'
            f'lease = {LEASE}\nnode_slots = 4\ndags_paused_at_creation = false\nlog_format = "json"\n'
        )
        file = Path(shutil.move(network.folder / "cluster", self.laptop.home), "own-machines.yaml")
        config = yaml.safe_load(file.read_text())
        config["provider"] |= {"head_ip": self.head.address, "worker_ips": [w.address for w in self.workers]}
        config["auth"] = {"ssh_user": "root", "ssh_private_key": str(SHARED / "key")}
        file.write_text(yaml.safe_dump(config))

    def ray_up_installs_rayflow_and_starts_it(self):
        self.laptop.run("bash cluster/install.sh")
        said = self._launcher("up --yes --no-config-cache")
        assert "rayflow is ready" in said and "warning: " not in said, said
        assert self._json("status")["ready"]
        health = (
            "import urllib.request as r; print(r.urlopen('http://127.0.0.1:8080/health').read().decode())"
        )
        assert json.loads(self.head.python(health))["scheduler"]["status"] == "healthy"

    def a_task_says_that_it_has_no_node_until_the_workers_join(self):
        self._trigger("tagged", "early")
        wait_until(lambda: "no node" in self.head.run("rayflow why tagged early gpu"))
        self._ended("tagged", "early")

    def tagged_tasks_run_where_their_tags_are(self):
        self._trigger("tagged", "placed")
        tasks = self._ended("tagged", "placed")
        places = {task["task_id"]: task["return_value"] for task in tasks}
        assert (places["etl"], places["gpu"]) == (["worker1", None], ["worker2", "0"]), places
        assert places["label"] == ["worker2", None], places
        assert {task["return_value"][0] for task in tasks if task["task_id"] == "plain"} == TAGS.keys(), tasks

    def the_autoscaler_hears_of_a_backlog_until_it_has_gone(self):
        def is_asked():
            return "from request_resources()" in self.head.run("ray status")

        self._trigger("backlog", "long")
        wait_until(is_asked)
        for worker in self.workers:
            (worker.home / "go").touch()
        self._ended("backlog", "long")
        wait_until(lambda: not is_asked())

    def the_ray_dashboard_names_the_tasks_and_actors(self):
        for kind, name in (("tasks", "tagged.gpu try 1"), ("actors", "scheduler-")):
            listed = f"ray list {kind} --format json --limit 1000"
            wait_until(lambda command=listed, name=name: f'"name": "{name}' in self.head.run(command))

    def workers_have_no_dag_folder_and_no_secret_and_may_still_submit(self):
        for worker in self.workers:
            assert not (worker.home / "rayflow" / "dags").exists()
            words = " ".join(f"-e {secret}" for secret in self._secrets)
            places = "~ /tmp /proc/[0-9]*/environ"
            assert not worker.run(f"grep -rlsF --exclude-dir=rayflow-env {words} {places}", status=None)
        assert self.workers[0].python(SUBMIT).split() == ["42", "True"]

    def a_task_uses_ray_on_other_nodes_with_code_from_its_dag_file(self):
        self._trigger("nested", "first")
        [task] = self._ended("nested", "first")
        assert task["return_value"] == ["worker2", "0"], task

    def a_dag_has_its_own_packages_which_a_node_installs_once(self):
        self._trigger("own_environment", "first")
        first, second = (task["return_value"] for task in self._ended("own_environment", "first"))
        assert first == second and "runtime_resources" in first[0], (first, second)

    def a_second_ray_up_installs_what_has_changed_and_keeps_the_history(self):
        self.laptop.run("echo cowsay >> cluster/requirements.txt")
        assert "rayflow is ready" in self._launcher("up --yes --no-config-cache")
        self._trigger("tagged", "upgraded")
        self._ended("tagged", "upgraded")
        self._ended("tagged", "placed")
        for worker in self.workers:
            worker.python("import cowsay")

    def the_retry_of_a_task_that_is_cut_off_does_not_overlap_it(self):
        victim, other = self._interrupt("cut", Machine.unplug)
        first, second = ((one.home / f"cut.{n}").read_text().split() for n, one in ((1, victim), (2, other)))
        gap = float(second[0]) - float(first[-1])
        print(f"  the retry began {gap:.1f} s after the first try had stopped")
        assert gap > 0 and not (victim.home / "cut.2").exists()
        victim.plug_in()
        self._trigger("tagged", "mended")
        self._ended("tagged", "mended")

    def a_worker_is_removed_mid_run_and_its_logs_remain(self):
        victim, _ = self._interrupt("removed", Machine.power_off)
        self.workers.remove(victim)
        shutil.rmtree(victim.home.parents[1])
        first_try = self.head.run("rayflow tasks logs interrupted removed hold --try-number 1")
        assert f"try 1 is on {victim.name}" in first_try
        for task, name in (("etl", "worker1"), ("gpu", "worker2")):
            assert f"hello from {name}" in self.head.run(f"rayflow tasks logs tagged placed {task}")

    def ray_down_ends_ray_and_rayflow_on_every_machine(self):
        self.laptop.run("cd cluster && ray exec own-machines.yaml 'rayflow stop'")
        self._launcher("down --yes")
        # This provider leaves a worker to notice by itself that its head has gone.
        ours, machines = re.compile("/raylet |/gcs_server |ray::|-m rayflow"), (self.head, *self.workers)
        wait_until(lambda: not any(ours.search(machine.commands()) for machine in machines), 180)
        lines = (self.head.home / "rayflow" / "instance" / "supervisor.log").read_text().splitlines()
        assert any(json.loads(line)["message"].startswith("stopping") for line in lines)

    def the_head_script_of_the_containers_serves_and_then_drains_on_sigterm(self):
        settings = tomllib.loads((self.head.home / "rayflow" / "rayflow.toml").read_text())
        secrets = " ".join(
            f"RAYFLOW_{name.upper()}={settings[name]}" for name in ("database_url", "fernet_key")
        )
        command = f"set -a; source cluster/ray.env; {secrets}; echo $$; exec cluster/head.sh 2>&1"
        with self.laptop.start(command, stdout=subprocess.PIPE) as script:
            pid = int(script.stdout.readline())
            said = "".join(itertools.takewhile(lambda line: "rayflow is ready" not in line, script.stdout))
            assert script.poll() is None and "warning: " not in said, said
            self.laptop.run(f"kill {pid}")
            assert "rayflow has stopped" in script.communicate(timeout=PATIENCE)[0]
        assert script.returncode == 0

    def start_names_the_risks_of_a_careless_cluster(self):
        careless = "export RAY_AUTH_MODE=disabled RAY_USAGE_STATS_ENABLED=0;"
        self.laptop.run(
            f"{careless} pip uninstall --yes rayflow && ray start --head --include-dashboard=false"
        )
        self.head.run(f"{careless} ray start --address={self.laptop.address}:6379")
        said = self.head.run(f"{careless} rayflow start 2>&1")
        lacks = f"no rayflow on {self.laptop.address}"
        for risk in ("token authentication is off", "not the head", "memory monitor is on", lacks):
            assert risk in said, said

    def _interrupt(self, run_id, harm):
        """Harm the worker on which a task runs. Gives that worker and the other, once the retry is done."""
        self._trigger("interrupted", run_id)
        [victim] = wait_until(
            lambda: [w for w in self.workers if (w.home / f"{run_id}.1").exists()], PATIENCE
        )
        live = f"rayflow tasks logs interrupted {run_id} hold"
        wait_until(lambda: f"try 1 is on {victim.name}" in self.head.run(live))
        harm(victim)
        [task] = self._ended("interrupted", run_id)
        [other] = set(self.workers) - {victim}
        assert task["try_number"] == 2 and f"try 2 is on {other.name}" in self.head.run(live)
        return victim, other

    def _launcher(self, action):
        return self.laptop.run(
            f"cd cluster && RAY_UP_enable_autoscaler_v2=0 ray {action} own-machines.yaml 2>&1"
        )

    def _json(self, command):
        return json.loads(self.head.run(f"rayflow {command} --output json"))

    def _trigger(self, dag_id, run_id):
        self.head.run(f"rayflow dags trigger {dag_id} --run-id {run_id}")

    def _ended(self, dag_id, run_id):
        self.head.python(
            "from rayflow.client.run import Run; from rayflow.client.session import current_session;"
            "from rayflow.model.keys import RunKey;"
            f"Run(current_session()[0], RunKey({dag_id!r}, {run_id!r})).wait({PATIENCE})"
        )
        tasks = self._json(f"tasks states-for-dag-run {dag_id} {run_id}")
        for task in tasks:
            assert task["state"] == "success", self.head.run(
                f"rayflow why {dag_id} {run_id} {task['task_id']}"
            )
        return tasks


def main(folder, wheels):
    steps = [name for name in vars(Story) if not name.startswith("_")]
    network = Network(folder)
    # The machines reach Postgres at the bridge's address.
    access = network.shared / "pg_hba.conf"
    access.write_text("host all all all scram-sha-256\n")
    folder.chmod(0o755)
    with postgres_server(listen_addresses="*", hba_file=str(access)) as postgres:
        story = Story(network, wheels, postgres)
        for step in steps:
            began = time.monotonic()
            print(step.replace("_", " "), flush=True)
            getattr(story, step)()
            print(f"  passed in {time.monotonic() - began:.0f} s", flush=True)
    print(f"{len(steps)} passed, 0 failed")


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
