import os

from seqarena.runtime.environment import apply_defaults

apply_defaults()
# No test may reach the network, or the settings of whoever runs it.
os.environ.update(HF_HUB_OFFLINE="1", AWS_EC2_METADATA_DISABLED="true")
for name in ("MLFLOW_TRACKING_URI", "SEQARENA_WORKSPACE", "SEQARENA_API_KEY", "RAY_ADDRESS"):
    os.environ.pop(name, None)
