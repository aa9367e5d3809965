# A head, CPU workers that come and go with the work, and GPU workers from zero.
# Fill in each CHANGE-ME, and keep rayflow.toml in Secret Manager; see docs/clusters.md. Then, from this folder:
#
#   ray up gcp.yaml
cluster_name: rayflow
auth_mode: token
max_workers: 14
idle_timeout_minutes: 10

provider:
  type: gcp
  project_id: CHANGE-ME
  region: us-central1
  availability_zone: us-central1-a
  cache_stopped_nodes: false

auth:
  ssh_user: ubuntu

# Ray cannot tell what a machine type has here, so each group says so.
head_node_type: head
available_node_types:
  head:
    # With no CPUs, the head keeps to the services. It runs as Ray's own service account, ray-autoscaler-sa-v1,
    # which must be allowed to read the secret.
    resources: {CPU: 0}
    node_config:
      machineType: n2-standard-4
      disks: &ubuntu
        - boot: true
          autoDelete: true
          type: PERSISTENT
          initializeParams:
            diskSizeGb: 100
            sourceImage: projects/ubuntu-os-cloud/global/images/family/ubuntu-2404-lts-amd64
  cpu:
    min_workers: 1
    max_workers: 10
    resources: {CPU: 8, memory: 21474836480, "queue:etl": 1}
    node_config:
      machineType: n2-standard-8
      disks: *ubuntu
      # The account that tasks have. It must not be able to read the secret.
      serviceAccounts: &tasks
        - {email: CHANGE-ME, scopes: ["https://www.googleapis.com/auth/cloud-platform"]}
  gpu:
    min_workers: 0
    max_workers: 4
    resources: {CPU: 8, GPU: 1, memory: 21474836480}
    labels: {rayflow/reserved: "true"}
    node_config:
      machineType: g2-standard-8
      scheduling: [{onHostMaintenance: TERMINATE}]
      serviceAccounts: *tasks
      disks:
        - boot: true
          autoDelete: true
          type: PERSISTENT
          initializeParams:
            diskSizeGb: 100
            sourceImage: CHANGE-ME # Ubuntu 24.04 with NVIDIA's driver

# These go to every node, so nothing secret belongs among them.
file_mounts:
  ~/rayflow-cluster/dist: dist
  ~/rayflow-cluster/install.sh: install.sh
  ~/rayflow-cluster/ray.env: ray.env
  ~/rayflow-cluster/requirements.txt: requirements.txt

setup_commands:
  - cloud-init status --wait; sudo apt-get update -qq && sudo apt-get -o DPkg::Lock::Timeout=300 install -qq git python3-venv
  - bash ~/rayflow-cluster/install.sh google-api-python-client gcsfs

head_setup_commands:
  - >-
    umask 077; mkdir -p ~/rayflow;
    gcloud secrets versions access latest --secret=rayflow-toml > ~/rayflow/rayflow.toml

head_start_ray_commands:
  - rayflow stop 2>/dev/null; ray stop
  - >-
    set -a; source ~/rayflow-cluster/ray.env; ulimit -n "$(ulimit -Hn)";
    ray start --head --port=6379 --autoscaling-config=~/ray_bootstrap_config.yaml
  - rayflow start --web

worker_start_ray_commands:
  - ray stop
  - >-
    set -a; source ~/rayflow-cluster/ray.env; ulimit -n "$(ulimit -Hn)";
    ray start --address=$RAY_HEAD_IP:6379
