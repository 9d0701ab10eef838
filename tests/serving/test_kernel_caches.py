"""A replica's memory does not grow with the number of shapes that its batches have had."""

import subprocess
import sys

import pytest
import torch

# oneDNN reads its limit once, so this needs a process that has not yet used it.
MANY_SHAPES = """
import psutil, torch
from seqarena.components.training.cpu_kernels import OneDnnLinear
from seqarena.serving.deploy.config import limit_kernel_caches

limit_kernel_caches()
torch.set_num_threads(1)
torch.set_grad_enabled(False)
layer, sizes = OneDnnLinear(384, 384), []
for rows in range(500, 4, -1):
    layer(torch.ones(rows, 384))
    sizes.append(psutil.Process().memory_info().rss / 2**20)
print(sizes[-1] - sizes[100])
"""


@pytest.mark.skipif(not torch.backends.mkldnn.is_available(), reason="this build of PyTorch has no oneDNN")
def test_new_shapes_replace_the_kernels_of_old_ones():
    ran = subprocess.run([sys.executable, "-c", MANY_SHAPES], capture_output=True, text=True, check=True)
    assert float(ran.stdout) < 30
