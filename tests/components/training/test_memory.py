"""GPU memory and prefetching. The CPU stands in for the GPU, with injected errors."""

import threading
import weakref
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from torch.testing import assert_close

from seqarena.components.base.errors import SkippedError
from seqarena.components.training.context import FitContext, TrainConfig
from seqarena.components.training.distributed.memory import claim_share
from seqarena.components.training.feed import Feed
from seqarena.components.training.loop import train
from tests.components.training.test_loop import Points
from tests.components.training.test_resuming import Curve

CONFIG = TrainConfig(epochs=3, batch_size=16, learning_rate=0.05)
needs_cuda = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs CUDA")


class Hungry(Curve):
    """Runs out of memory on more than `most` examples, in the backward pass, when some gradients are there already."""

    def __init__(self, most):
        super().__init__(dropout=0)
        self.most, self.failures = most, 0
        self.layers[0].weight.register_hook(self.allocate)

    def forward(self, batch):
        self.rows = len(batch["x"])
        return super().forward(batch)

    def allocate(self, _):
        if self.rows > self.most:
            self.failures += 1
            raise torch.OutOfMemoryError


def test_after_running_out_of_memory_steps_take_more_passes_and_learn_the_same():
    hungry, sated = Hungry(most=5), Hungry(most=16)
    for network in (hungry, sated):
        train(network, Points(), None, CONFIG, FitContext("mse"))
    assert hungry.failures == 2
    assert_close(hungry.state_dict(), sated.state_dict())


@pytest.mark.parametrize(("most", "carries_state", "rows"), [(0, False, 1), (8, True, 16)])
def test_a_step_that_cannot_be_divided_further_skips_the_fit(most, carries_state, rows):
    points = Points()
    points.carries_state = carries_state
    with pytest.raises(SkippedError, match=f"out of memory on {rows} examples at a time; lower 'batch_size'"):
        train(Hungry(most), points, None, CONFIG, FitContext("mse"))


def test_a_trial_is_held_to_its_share_of_the_gpu(monkeypatch):
    limits = []
    monkeypatch.setattr(torch.cuda, "get_device_properties", lambda _: SimpleNamespace(total_memory=80))
    monkeypatch.setattr(torch.cuda, "set_per_process_memory_fraction", lambda *limit: limits.append(limit))
    assert [claim_share(torch.device("cuda:1"), share) for share in (0.25, 1)] == [20, 80]
    assert limits == [(0.25, 1), (1, 1)]


def test_the_cache_is_emptied_before_a_fit_once_the_last_fits_network_is_collected(monkeypatch):
    leftover = Curve()
    leftover.cycle = [leftover]
    network, found = weakref.ref(leftover), []
    monkeypatch.setattr(torch.cuda, "get_device_properties", lambda _: SimpleNamespace(total_memory=80))
    monkeypatch.setattr(torch.cuda, "set_per_process_memory_fraction", lambda *_: None)
    monkeypatch.setattr(torch.cuda, "is_initialized", lambda: True)
    monkeypatch.setattr(torch.cuda, "empty_cache", lambda: found.append(network()))
    del leftover
    claim_share(torch.device("cuda:0"), 1)
    assert found == [None]


def test_a_model_that_fits_the_card_but_not_its_share_is_skipped(monkeypatch):
    monkeypatch.setattr(torch.cuda, "get_device_properties", lambda _: SimpleNamespace(total_memory=2**32))
    monkeypatch.setattr(torch.cuda, "set_per_process_memory_fraction", lambda *_: None)
    network = torch.nn.Linear(2**13, 2**13, device="meta")
    with pytest.raises(SkippedError, match=r"take 1\.0 GiB, and 1 x 0\.5 GiB"):
        train(network, Points(), None, CONFIG, FitContext("mse", device="cuda:0", gpu_share=0.125))


@needs_cuda
def test_a_real_shortage_within_the_share_is_overcome_and_a_model_beyond_it_is_refused():
    share = 2**29 / torch.cuda.get_device_properties(0).total_memory

    class Wasteful(Curve):
        def forward(self, batch):
            torch.empty(len(batch["x"]), 2**26, dtype=torch.uint8, device="cuda")
            return super().forward(batch)

    fit_context = FitContext("mse", device="cuda", gpu_share=share)
    try:
        assert train(Wasteful(), Points(), None, CONFIG, fit_context).ended == "completed"
        with pytest.raises(SkippedError, match=r"1 x 0\.5 GiB"):
            train(torch.nn.Linear(2**13, 2**13, device="meta"), Points(), None, CONFIG, fit_context)
    finally:
        torch.cuda.set_per_process_memory_fraction(1.0)


def feed(points, device):
    return Feed(points, CONFIG, SimpleNamespace(rank=0, size=1, device=torch.device(device)))


def test_a_gpus_batches_are_collated_ahead_on_another_thread_in_the_same_order():
    threads, last = [], threading.Event()

    class Watched(Points):
        def collate(self, indices):
            threads.append(threading.current_thread())
            if len(threads) == 4:
                last.set()
            return super().collate(indices)

    steps = feed(Watched(), "cuda").epoch(np.random.default_rng(0), 0)
    first = next(steps)
    assert last.wait(60)
    expected = feed(Points(), "cpu").epoch(np.random.default_rng(0), 0)
    assert_close([step.passes for step in (first, *steps)], [step.passes for step in expected])
    assert not any(thread.is_alive() for thread in threads)


def test_an_error_in_collating_ahead_reaches_the_loop():
    points = Points()
    points.collate = lambda _: 1 / 0
    with pytest.raises(ZeroDivisionError):
        next(feed(points, "cuda").epoch(np.random.default_rng(0), 0))
