# A cluster on machines that you have. Each needs sshd, rsync, and Python 3.11 or newer with venv.
# The head also needs ~/rayflow/rayflow.toml; see docs/clusters.md. Then, from this folder:
#
#   RAY_UP_enable_autoscaler_v2=0 ray up own-machines.yaml
#
# With version 2 of Ray's autoscaler, this provider never starts its workers.
cluster_name: rayflow
auth_mode: token

provider:
  type: local
  head_ip: 192.0.2.10
  worker_ips: [192.0.2.11, 192.0.2.12]

auth:
  ssh_user: ubuntu
  ssh_private_key: ~/.ssh/rayflow

# These go to every node, so nothing secret belongs among them.
file_mounts:
  ~/rayflow-cluster/dist: dist
  ~/rayflow-cluster/install.sh: install.sh
  ~/rayflow-cluster/ray.env: ray.env
  ~/rayflow-cluster/requirements.txt: requirements.txt

setup_commands:
  - bash ~/rayflow-cluster/install.sh

# With no CPUs, the head keeps to the services.
head_start_ray_commands:
  - rayflow stop 2>/dev/null; ray stop
  - >-
    set -a; source ~/rayflow-cluster/ray.env; ulimit -n "$(ulimit -Hn)";
    ray start --head --port=6379 --num-cpus=0 --autoscaling-config=~/ray_bootstrap_config.yaml
  - rayflow start --web

# A machine's own tags go in its ~/rayflow-node.env, as in RAY_OVERRIDE_RESOURCES='{"queue:etl": 1}'.
worker_start_ray_commands:
  - ray stop
  - >-
    set -a; source ~/rayflow-cluster/ray.env; ulimit -n "$(ulimit -Hn)";
    test ! -f ~/rayflow-node.env || source ~/rayflow-node.env;
    ray start --address=$RAY_HEAD_IP:6379
