"""The paths that make a GPU quick. Without one, the CPU rehearses them."""

import time
from functools import partial

import numpy as np
import pytest
import torch
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.testing import assert_close
from torch.utils.flop_counter import FlopCounterMode

from benchmarks.gpu_suite import cases, checks
from benchmarks.gpu_suite.throughput import model_flops
from benchmarks.gpu_suite.watching import host_syncs
from seqarena.components.base.errors import SkippedError
from seqarena.components.core import catalog
from seqarena.components.training import checkpoints
from seqarena.components.training.context import FitContext, TrainConfig
from seqarena.components.training.distributed.process_group import ProcessGroup
from seqarena.components.training.loop import train
from seqarena.components.training.schedule import Schedule
from seqarena.components.writing.pairs import Pairs
from seqarena.components.writing.teacher_forcing import Example, TeacherForcing, collate
from tests.components.families.builders import writer, writer_config
from tests.components.training.test_loop import Line, Points
from tests.components.training.test_resuming import CONFIG, dying, fitted

DEVICES = ["cpu", pytest.param("cuda", marks=pytest.mark.skipif(not torch.cuda.is_available(), reason="needs CUDA"))]
OWN_BRANCHES = ("translate transformer", "tag lstm", "forecast lstm", "fill bert", "generate hf:gpt2")


@pytest.fixture
def graphs(monkeypatch):
    """Those that `torch.compile` captures. They are run as they are, since generating code takes minutes."""
    captured = []
    backend = lambda graph, _: captured.append(graph) or graph.forward  # noqa: E731
    monkeypatch.setattr(torch, "compile", partial(torch.compile, backend=backend))
    yield captured
    torch.compiler.reset()


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("case", [case for case in cases.CASES if str(case) in OWN_BRANCHES], ids=str)
def test_a_gpus_branches_agree_learn_and_never_wait(case, device):
    assert [text for passed, text in checks.check(case, device) if not passed] == []


@pytest.mark.parametrize("device", DEVICES)
def test_indexing_by_a_mask_and_reading_a_value_count_as_waits(device):
    x = torch.arange(4, device=device)
    with host_syncs(device) as places:
        x[x > 1].sum().item()
    assert [place.partition(":")[0] for place in places] == [__file__] * 2


def test_the_gpu_command_checks_every_family():
    assert list(catalog.FAMILIES) == cases.SCRATCH


def test_the_utilisation_counts_the_operations_that_pytorch_does():
    network = writer("transformer", "seq2seq", layers=2)
    with FlopCounterMode(display=False) as counter, sdpa_kernel(SDPBackend.MATH):
        TeacherForcing(network, 0.0)(collate([Example([5] * 7, [6] * 9)]))[0].backward()
    config = writer_config("transformer", "seq2seq", layers=2, vocabulary=len(network.embeddings))
    hidden_by_causality = 6 * config.layers * 2 * config.width * (7 * 6 / 2)
    assert model_flops(config, np.array([[9, 7]])) == counter.get_total_flops() - hidden_by_causality


def test_one_compiled_graph_serves_every_shape_and_learns_the_same(graphs):
    rng = np.random.default_rng(0)
    sizes = [(5, 5), (5, 4), (4, 5), (3, 5), (5, 2), (7, 8), (6, 8), (8, 8), (11, 9), (12, 10)]
    pairs = Pairs([Example(*(rng.integers(2, 50, n).tolist() for n in size)) for size in sizes], batch_tokens=25)

    def trained(compiled):
        quiet = {"dropout": 0.0, "embedding_dropout": 0.0}
        network = TeacherForcing(writer("transformer", "seq2seq", layers=1, relative_bias=2, **quiet), 0.1)
        train(network, pairs, None, TrainConfig(epochs=2, compile=compiled), FitContext("bleu"))
        return network.state_dict()

    assert_close(trained(True), trained(False))
    assert len(graphs) == 1


def test_a_checkpoint_is_resumed_with_or_without_compiling(graphs, tmp_path, monkeypatch):
    monkeypatch.setattr(checkpoints, "_SAVING_SHARE", 1)
    with pytest.raises(KeyboardInterrupt):
        fitted(fit_context=FitContext("mse", checkpointing=dying(tmp_path, 20)))
    compiled = CONFIG.model_copy(update={"compile": True})
    resumed, history = fitted(compiled, FitContext("mse", checkpointing=dying(tmp_path, None)))
    assert (history.resumed_at, bool(graphs)) == (20, True)
    assert_close(resumed.state_dict(), fitted()[0].state_dict())


def test_the_time_to_compile_does_not_count_as_progress(monkeypatch):
    now = [0.0]

    def slowly(module):
        def run(batch):
            now[0] += 1 if now[0] else 500
            return module(batch)

        return run

    monkeypatch.setattr(torch, "compile", slowly)
    monkeypatch.setattr(time, "time", lambda: now[0])
    first = train(Line(), Points(), None, TrainConfig(compile=True), FitContext("mse", deadline=1000)).curve[0]
    assert (first.progress, first.seconds) == (0.1, 501)


def test_a_failure_to_compile_names_its_cause_and_the_cure(monkeypatch):
    def without_a_compiler(graph, _):
        raise OSError("no C++ compiler")

    monkeypatch.setattr(torch, "compile", partial(torch.compile, backend=without_a_compiler))
    with pytest.raises(SkippedError, match=r"no C\+\+ compiler\); leave 'compile' off"):
        train(Line(), Points(), None, TrainConfig(compile=True), FitContext("mse"))


def test_only_several_gpus_with_quick_steps_skip_looks_at_the_clock():
    alone, gpus, cpus = ProcessGroup("cuda"), ProcessGroup("cuda"), ProcessGroup("cpu")
    gpus.size = cpus.size = 2
    assert [alone.stride(0.125), cpus.stride(0.125), gpus.stride(0.125), gpus.stride(3)] == [1, 1, 5, 1]


def test_the_schedule_goes_on_between_looks_at_the_clock(monkeypatch):
    fit_context, looks, progress = FitContext("mse", deadline=time.time() + 1e9), [], Schedule.progress
    expected, _ = fitted(fit_context=fit_context)
    monkeypatch.setattr(ProcessGroup, "stride", lambda *_: 7)
    monkeypatch.setattr(Schedule, "progress", lambda *arguments: looks.append(arguments[1]) or progress(*arguments))
    network, history = fitted(fit_context=fit_context)
    ends_of_epochs = {point.step for point in history.curve}  # the averaged weights repeat the last step
    assert (looks, history.ended) == (sorted([1, 8, 15, 22, *ends_of_epochs]), "completed")
    assert_close(network.state_dict(), expected.state_dict(), rtol=0, atol=0)
