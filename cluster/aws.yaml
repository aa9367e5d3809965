# A head, CPU workers that come and go with the work, and GPU workers from zero.
# Fill in each CHANGE-ME, and keep rayflow.toml in Secrets Manager; see docs/clusters.md. Then, from this folder:
#
#   ray up aws.yaml
cluster_name: rayflow
auth_mode: token
max_workers: 14
idle_timeout_minutes: 10

provider:
  type: aws
  region: us-west-2
  cache_stopped_nodes: false

auth:
  ssh_user: ubuntu

head_node_type: head
available_node_types:
  head:
    # With no CPUs, the head keeps to the services.
    resources: {CPU: 0}
    node_config:
      InstanceType: m6i.xlarge
      ImageId: CHANGE-ME # Ubuntu 24.04
      # A role that may launch instances, pass the workers' role, and read the secret.
      IamInstanceProfile: {Name: CHANGE-ME}
      BlockDeviceMappings: &disk
        - {DeviceName: /dev/sda1, Ebs: {VolumeSize: 100, VolumeType: gp3, Encrypted: true}}
  cpu:
    min_workers: 1
    max_workers: 10
    resources: {"queue:etl": 1}
    node_config:
      InstanceType: m6i.2xlarge
      ImageId: CHANGE-ME # Ubuntu 24.04
      # The role that tasks have. It must not be able to read the secret.
      IamInstanceProfile: &tasks {Name: CHANGE-ME}
      BlockDeviceMappings: *disk
  gpu:
    min_workers: 0
    max_workers: 4
    resources: {}
    labels: {rayflow/reserved: "true"}
    node_config:
      InstanceType: g6.2xlarge
      ImageId: CHANGE-ME # Ubuntu 24.04 with NVIDIA's driver
      IamInstanceProfile: *tasks
      BlockDeviceMappings: *disk

# These go to every node, so nothing secret belongs among them.
file_mounts:
  ~/rayflow-cluster/dist: dist
  ~/rayflow-cluster/install.sh: install.sh
  ~/rayflow-cluster/ray.env: ray.env
  ~/rayflow-cluster/requirements.txt: requirements.txt

setup_commands:
  - cloud-init status --wait; sudo apt-get update -qq && sudo apt-get -o DPkg::Lock::Timeout=300 install -qq git python3-venv
  - bash ~/rayflow-cluster/install.sh boto3 s3fs

head_setup_commands:
  - command -v aws || sudo snap install aws-cli --classic
  - >-
    umask 077; mkdir -p ~/rayflow;
    aws secretsmanager get-secret-value --region us-west-2 --secret-id rayflow-toml
    --query SecretString --output text > ~/rayflow/rayflow.toml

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
