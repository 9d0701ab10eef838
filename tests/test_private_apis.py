"""Private parts of libraries that no test of behaviour would miss. CONTRIBUTING.md lists every use, with its test."""

from importlib import resources

import pytest
from mlflow.pyfunc.model import PythonModel
from ray._common.constants import HEAD_NODE_RESOURCE_NAME
from transformers import AutoModel, BertConfig

from seqarena.components.families.pretrained.files import eager_attention
from seqarena.runtime import cluster
from seqarena.runtime.pyfunc import BundleModel


def test_mlflow_leaves_the_pyfuncs_input_unchecked():
    class Checked(PythonModel):
        def predict(self, context, model_input: list[str], params=None):
            return model_input

    assert getattr(Checked.predict, "_is_pyfunc", False)
    assert not getattr(BundleModel.predict, "_is_pyfunc", False)


def test_ray_marks_its_head_node_with_the_resource_that_we_look_for():
    assert cluster._HEAD == HEAD_NODE_RESOURCE_NAME


def test_ray_looks_in_the_home_folder_for_the_file_that_keeps_it_from_asking_for_its_cloud():
    reporter = resources.files("ray") / "dashboard" / "modules" / "usage_stats" / "usage_stats_head.py"
    assert '"~/ray_bootstrap_config.yaml"' in reporter.read_text()


@pytest.mark.parametrize("usual", ["sdpa", "eager"])
def test_transformers_records_the_attention_that_a_model_uses(usual):
    config = BertConfig(vocab_size=8, hidden_size=4, num_hidden_layers=1, num_attention_heads=1, intermediate_size=4)
    model = AutoModel.from_config(config, attn_implementation=usual)
    with eager_attention(model):
        assert model.config._attn_implementation == "eager"
    assert model.config._attn_implementation == usual
