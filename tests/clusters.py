"""A real Ray cluster of several nodes on this machine, as private as rayflow's own Ray."""

import contextlib
import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import tenacity

from rayflow.runtime import private_ray
from rayflow.worker import tree


class RayCluster:
    """It lives in a process of its own, since Ray reads its settings once, as it is imported."""

    def __init__(self, process, scratch, head):
        self._process = process
        self.head = self.add_node(**head)
        self.variables = private_ray.PRIVATE_ENVIRONMENT | {
            "RAY_ADDRESS": self.head["address"],
            "RAY_AUTH_TOKEN_PATH": str(scratch / "token"),
        }

    def add_node(self, **arguments):
        """Takes the arguments of `ray.cluster_utils.Cluster.add_node`; gives its `id` and `raylet` pid."""
        return self._ask(arguments)

    def launches(self, groups):
        """How many nodes the autoscaler would launch now of each group, given as in a launcher file."""
        return self._ask({"groups": groups})

    def _ask(self, arguments):
        print(json.dumps(arguments), file=self._process.stdin, flush=True)
        return json.loads(self._process.stdout.readline())


@contextlib.contextmanager
def ray_cluster(scratch=None, **head):
    """A cluster that is made again in the same `scratch` folder has the same token."""
    own = scratch is None
    scratch = Path(tempfile.mkdtemp(prefix="rf-", dir="/tmp")) if own else scratch
    scratch.mkdir(mode=0o700, exist_ok=True)
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    environment = {
        name: value for name, value in os.environ.items() if not name.startswith(("RAYFLOW_", "RAY_"))
    }
    try:
        with subprocess.Popen([sys.executable, "-P", __file__, scratch], env=environment, **pipes) as process:
            yield RayCluster(process, scratch, head)
    finally:
        if own:
            shutil.rmtree(scratch, ignore_errors=True)


# On a busy machine, a raylet may give up waiting for its agent to start.
@tenacity.retry(stop=tenacity.stop_after_attempt(3), reraise=True)
def _add_node(cluster, arguments):
    first = {} if cluster.head_node else {"include_dashboard": False}
    node = cluster.add_node(**({"num_cpus": 1, "object_store_memory": 80 << 20} | first | arguments))
    return {
        "id": node.node_id,
        "raylet": node.all_processes["raylet"][0].process.pid,
        "address": cluster.address,
    }


def _launches(cluster, arguments):
    """The autoscaler's own reasoning on the cluster's real state, with no cloud behind it."""
    from ray.autoscaler.v2.instance_manager.config import NodeTypeConfig
    from ray.autoscaler.v2.scheduler import ResourceDemandScheduler, SchedulingRequest
    from ray.autoscaler.v2.schema import AutoscalerInstance
    from ray.autoscaler.v2.sdk import get_cluster_resource_state
    from ray.core.generated.instance_manager_pb2 import Instance

    state = get_cluster_resource_state(cluster.head_node.get_gcs_client())
    groups = {"present": NodeTypeConfig("present", 0, len(state.node_states))}
    for name, group in arguments["groups"].items():
        has = {"resources": group["resources"], "labels": group.get("labels", {})}
        groups[name] = NodeTypeConfig(name, 0, group.get("max_workers", 0), **has)
    present = []
    for node in state.node_states:
        node.ray_node_type_name, name = "present", node.node_id.hex()
        instance = Instance(instance_id=name, instance_type="present", status=Instance.RAY_RUNNING)
        present.append(AutoscalerInstance(name, node, instance))
    request = SchedulingRequest(
        disable_launch_config_check=True,
        node_type_configs=groups,
        resource_requests=state.pending_resource_requests,
        cluster_resource_constraints=state.cluster_resource_constraints,
        current_instances=present,
    )
    return {one.instance_type: one.count for one in ResourceDemandScheduler().schedule(request).to_launch}


def _serve(scratch):
    tree.adopt_orphans()
    answers = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)
    os.environ["RAY_TMPDIR"] = str(scratch)
    with private_ray.starting(scratch):
        from ray.cluster_utils import Cluster

        cluster = Cluster()
        for line in sys.stdin:
            arguments = json.loads(line)
            answer = (_launches if "groups" in arguments else _add_node)(cluster, arguments)
            print(json.dumps(answer), file=answers, flush=True)
    tree.kill_children()
    os._exit(0)


if __name__ == "__main__":
    _serve(Path(sys.argv[1]))
