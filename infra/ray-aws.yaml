# A Ray cluster of EC2 machines, with GPU workers that come and go: ray up infra/ray-aws.yaml
# First fill in the images, AMI, security group, instance profiles, MLflow server and bucket; see docs/infra.md.
cluster_name: seqarena
auth_mode: token  # `ray up` copies the token of this machine, ~/.ray/auth_token, to each node
max_workers: 12
idle_timeout_minutes: 5

provider:
  type: aws
  region: us-east-1
  cache_stopped_nodes: false

auth:
  ssh_user: ubuntu

docker:
  image: my-registry/seqarena:0.7.0
  container_name: seqarena
  run_options:
    - --ulimit nofile=65536:65536
    - --init
    - --env MLFLOW_TRACKING_URI=http://mlflow.internal:5000
    - --env SEQARENA_STORAGE=s3://my-bucket/seqarena
    - --env AWS_REGION=us-east-1

# The bucket is opened by each machine's instance profile, so there are no keys here.
head_node_type: head
available_node_types:
  head:
    resources: {CPU: 0}  # trials stay off the head, whose memory is for each job's driver
    node_config:
      InstanceType: m6i.xlarge
      # One with Docker, the NVIDIA Container Toolkit and a driver for CUDA 13. Ray's default is far older.
      ImageId: &machine-image ami-00000000000000000
      # Without one, Ray makes a group that opens SSH to the whole internet. Yours must let its members reach each
      # other on all ports, and let in SSH from your own network only.
      SecurityGroupIds: &security-groups [sg-00000000000000000]
      IamInstanceProfile: {Name: seqarena-head}
      BlockDeviceMappings: &disk
        - {DeviceName: /dev/sda1, Ebs: {VolumeSize: 200, VolumeType: gp3}}
  cpu:
    min_workers: 1
    max_workers: 4
    resources: {CPU: 4}
    node_config:
      InstanceType: m6i.xlarge
      ImageId: *machine-image
      SecurityGroupIds: *security-groups
      IamInstanceProfile: {Name: seqarena-worker}
      BlockDeviceMappings: *disk
  gpu:
    min_workers: 0
    max_workers: 8
    resources: {CPU: 8, GPU: 1}
    docker:
      worker_image: my-registry/seqarena:0.7.0-cuda
      worker_run_options: [--gpus=all]
    node_config:
      InstanceType: g6.2xlarge
      ImageId: *machine-image
      SecurityGroupIds: *security-groups
      IamInstanceProfile: {Name: seqarena-worker}
      BlockDeviceMappings: *disk

# The image has everything. Left out, these would be Ray's defaults, which install packages outside our constraints.
setup_commands: []
head_setup_commands: []
worker_setup_commands: []

# The dashboard, and with it the Jobs API, stays on the head's loopback: `ray dashboard` reaches it through SSH.
head_start_ray_commands:
  - ray stop
  - ray start --head --port=6379 --dashboard-host=127.0.0.1 --autoscaling-config=~/ray_bootstrap_config.yaml
worker_start_ray_commands:
  - ray stop
  - ray start --address=$RAY_HEAD_IP:6379
