"""The files of cluster/, against the schemas that their tools supply. Nothing is launched here."""

import json
import re
import subprocess
import sys
import tomllib
from importlib.util import find_spec
from pathlib import Path

import jsonschema
import kubernetes_validate
import pytest
import yaml

from tests.instances import REPOSITORY

CLUSTER = REPOSITORY / "cluster"
LAUNCHERS = ("own-machines.yaml", "aws.yaml", "gcp.yaml")
RAY_VARIABLES = dict(re.findall(r"^(\w+)=(.*)", (CLUSTER / "ray.env").read_text(), re.MULTILINE))


def read(name):
    return yaml.safe_load((CLUSTER / name).read_text())


def tool(name, *arguments):
    done = subprocess.run([Path(sys.executable).with_name(name), *arguments], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


@pytest.mark.parametrize("name", LAUNCHERS)
def test_a_launcher_file_passes_rays_schema_has_a_token_and_ends_with_rayflow_start(name):
    config = read(name)
    schema = Path(find_spec("ray").origin).parent / "autoscaler" / "ray-schema.json"
    jsonschema.validate(config, json.loads(schema.read_text()))
    assert config["auth_mode"] == RAY_VARIABLES["RAY_AUTH_MODE"] == "token"
    assert config["head_start_ray_commands"][-1].startswith("rayflow start")
    assert all((CLUSTER / file).exists() for file in set(config["file_mounts"].values()) - {"dist"})
    for commands in (value for key, value in config.items() if key.endswith("_commands")):
        subprocess.run(["bash", "-n"], input="\n".join(commands), text=True, check=True)


@pytest.mark.parametrize("name", LAUNCHERS[1:])
def test_a_cloud_has_cpu_workers_that_scale_and_gpu_workers_from_zero(name):
    config = read(name)
    cpu, gpu = (config["available_node_types"][group] for group in ("cpu", "gpu"))
    assert cpu["max_workers"] > cpu["min_workers"] > gpu["min_workers"] == 0
    assert config["max_workers"] >= cpu["max_workers"] + gpu["max_workers"]


def test_the_kubernetes_objects_and_the_pods_of_the_ray_cluster_pass_kubernetes_schemas():
    settings, cluster, service = yaml.safe_load_all((CLUSTER / "kuberay.yaml").read_text())
    groups = [cluster["spec"]["headGroupSpec"], *cluster["spec"]["workerGroupSpecs"]]
    pods = [{"apiVersion": "v1", "kind": "Pod", **group["template"]} for group in groups]
    for each in (settings, service, *pods):
        kubernetes_validate.validate(each, "1.33", strict=True)
    pods[0]["spec"]["containers"][0]["portz"] = []
    with pytest.raises(kubernetes_validate.ValidationError):
        kubernetes_validate.validate(pods[0], "1.33", strict=True)
    assert settings["data"] | {"RAY_AUTH_MODE": cluster["spec"]["authOptions"]["mode"]} == RAY_VARIABLES
    assert f"ray[default]=={cluster['spec']['rayVersion']}" in (CLUSTER / "requirements.txt").read_text()


def test_rays_autoscaler_reads_the_groups_of_the_ray_cluster_as_they_are_meant():
    program = (
        "import json, sys; from ray.autoscaler._private.kuberay import autoscaling_config as c;"
        "print(json.dumps(c._derive_autoscaling_config_from_ray_cr(json.load(sys.stdin))))"
    )
    _, cluster, _ = yaml.safe_load_all((CLUSTER / "kuberay.yaml").read_text())
    cluster["metadata"]["namespace"] = "default"
    answer = subprocess.check_output([sys.executable, "-c", program], input=json.dumps(cluster), text=True)
    head, cpu, gpu = json.loads(answer)["available_node_types"].values()
    assert (head["resources"]["CPU"], cpu["resources"]["CPU"], cpu["resources"]["queue:etl"]) == (0, 8, 1)
    assert (gpu["min_workers"], gpu["resources"]["GPU"], gpu["labels"]) == (
        0,
        1,
        {"rayflow/reserved": "true"},
    )


def test_the_compose_file_passes_its_schema_and_takes_each_secret_from_the_environment():
    tool("check-jsonschema", "--builtin-schema", "vendor.compose-spec", CLUSTER / "compose.yaml")
    services = read("compose.yaml")["services"]
    for service in services.values():
        for name, value in service["environment"].items():
            assert "${" in value or not name.endswith(("PASSWORD", "TOKEN", "KEY", "URL"))
    assert not any(name.startswith("RAYFLOW_") for name in services["worker"]["environment"])


def test_the_dockerfile_passes_hadolint_and_copies_all_that_the_package_is_built_from():
    tool("hadolint", CLUSTER / "Dockerfile")
    lines = re.findall(r"^COPY (?:--\S+ )?(.*) \S+$", (CLUSTER / "Dockerfile").read_text(), re.MULTILINE)
    copied = set(" ".join(lines).split())
    project = tomllib.loads((REPOSITORY / "pyproject.toml").read_text())["project"]
    assert {"rayflow", project["readme"], *project.get("license-files", ())} <= copied
    assert all((REPOSITORY / name).exists() for name in copied)
    assert {f"!{name}" for name in copied} <= set((CLUSTER / "Dockerfile.dockerignore").read_text().split())
