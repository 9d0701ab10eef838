"""Two processes over gloo, without Ray: under DDP and FSDP they learn what one does."""

import os
import subprocess
import sys
from pathlib import Path
from unittest.mock import patch

import pytest
import torch
import torch.distributed as dist
from torch import nn

from seqarena.components import fitting
from seqarena.components.base.errors import InputError, SkippedError, WorkerError
from seqarena.components.core import catalog
from seqarena.components.families.scratch.cnn import Cnn
from seqarena.components.training import checkpoints, loop, stepper
from seqarena.components.training.context import FitContext, TrainConfig
from tests.components.tasks.forecast import toys as series
from tests.components.text.toys import prepare, reviews, sentences
from tests.components.training.test_loop import Points
from tests.components.training.test_memory import Hungry
from tests.components.training.test_resuming import CONFIG, Curve, dying, fitted
from tests.components.writing.toys import counting, echoes

PROBLEMS = {
    "classify": lambda: prepare(reviews(41)),
    "tag": lambda: prepare(sentences(41)),
    "forecast": lambda: series.prepare(series.seasonal(70), "MS", horizon=3),
    "translate": lambda: prepare(counting(41)),
    "generate": lambda: prepare(echoes(60)),
}
CASES = [
    ("classify", "cnn", "fsdp"),
    ("forecast", "lightconv", "fsdp"),
    ("translate", "lstm", "fsdp"),
    ("translate", "transformer", "fsdp"),
    ("tag", "transformer", "ddp"),
]
BFLOAT16 = [("translate", "lstm"), ("tag", "transformer"), ("forecast", "lightconv")]
LORA = {"classify": "bert", "generate": "gpt2", "translate": "t5"}
MORE_CASES = [
    *(("classify", family, "fsdp") for family in [*catalog.FAMILIES, "bert"] if family != "cnn"),
    *((task, family, "fsdp") for task in ("tag", "forecast", "generate") for family in ("lstm", "transformer")),
    *((task, family, "ddp") for task in PROBLEMS for family in ("lstm", "cnn")),
    ("classify", "bert", "ddp"),
    ("translate", "t5", "ddp"),
    ("generate", "gpt2", "fsdp"),
    ("translate", "t5", "fsdp"),
    *((task, f"{model}+lora", strategy) for task, model in LORA.items() for strategy in ("ddp", "fsdp")),
]


def short_fit(folder, task, family, fit_context, **more):
    prepared = PROBLEMS[task]()
    if family.endswith("+lora"):
        family, more = family.removesuffix("+lora"), {"lora": 2, "gradient_checkpointing": True, **more}
    family = family if family in catalog.FAMILIES else f"hf:{folder / family}"
    known = catalog.learner(prepared.task, family).Config.model_fields
    wishes = {"width": 16, "layers": 1, "epochs": 2, "batch_size": 15, "windows_per_epoch": 30, "beam_size": 1, **more}
    wishes |= {key: 0.0 for key in known if "dropout" in key}
    settings = {key: value for key, value in wishes.items() if key in known}
    cases = prepared.task.cases(prepared.validation, prepared.train, thin=True)
    fit_context = FitContext(next(iter(prepared.task.metrics)), **fit_context)
    return fitting.fit(prepared.task, family, settings, prepared.train, cases, fit_context)


def learnt(*arguments, **more):
    """The training losses and validation errors of a short fit without dropout."""
    history = short_fit(*arguments, **more).bundle.model.history
    return [figure for point in history.curve for figure in (point.train_loss or 0, point.validation_loss)]


class Recurrent(Curve):
    """Notes the weights that each training pass sees."""

    def __init__(self, seen):
        super().__init__(dropout=0)
        self.rnn, self.note = nn.GRU(1, 1), lambda *weights: seen.append(weights)

    def forward(self, batch):
        with torch.autocast(batch["x"].device.type, enabled=False):
            states = self.rnn(batch["x"][:, None])[0][:, 0]
        used = self.rnn._flat_weights[0]
        self.note(float(used.detach().sum()), str(used.dtype), str(self.layers[0].weight.dtype))
        return super().forward(batch)[0] + states.square().sum(), len(states)


def flatten_as_cudnn_does(rnn):
    with torch.no_grad():
        for weight in rnn._flat_weights:
            if type(weight) is nn.Parameter:
                weight.set_(weight.clone())


def weights_seen_under_fsdp(device):
    network = Recurrent(seen := [])
    train(network, sharded_on=device)
    return seen[1:]  # the first pass only finds the layers


def train(network, **fit_context):
    loop.train(network, Points(), None, TrainConfig(epochs=3), FitContext("mse", **fit_context))


def failure(run, *arguments):
    with pytest.raises((SkippedError, InputError, WorkerError)) as caught:
        run(*arguments)
    return str(caught.value), getattr(caught.value, "retry_settings", None)


def copies_of_the_best_weights():
    restore = loop.EarlyStopping.restore_best
    with patch.object(loop.EarlyStopping, "restore_best", autospec=True, side_effect=restore) as restored:
        fitted(CONFIG.model_copy(update={"average_checkpoints": 1}), FitContext("mse", sharded_on="cpu"))
    return int(bool(restored.call_args.args[0].weights))


def faults(folder, rank, replicas):
    found = {}
    with (
        patch.object(nn.RNNBase, "flatten_parameters", flatten_as_cudnn_does),
        patch.object(stepper, "has_bfloat16", return_value=True),
    ):
        found["seen"] = weights_seen_under_fsdp("cpu")
        found["bfloat16"] = [learnt(folder, *case[:2], {"sharded_on": "cpu"}) for case in BFLOAT16]

    found["searches"] = []
    for spare, skips_weights in [(False, False), (True, False), (False, True)]:
        network = Curve()
        network.spare, network.skips_weights = nn.Linear(1, 1) if spare else None, skips_weights
        train(network)
        found["searches"].append(replicas[-1].module.find_unused_parameters)

    def download(*arguments, **options):
        if rank in offline:
            raise SkippedError("offline")
        return encoder(*arguments, **options)

    encoder, found["skips"] = Cnn.encoder, []
    with patch.object(Cnn, "encoder", download):
        for offline in [(0,), (1,), (0, 1)]:  # noqa: B007
            found["skips"].append(failure(short_fit, folder, "classify", "cnn", {})[0])
    found["scored"] = short_fit(folder, "classify", "cnn", {}).scorecard is not None
    found["best_weights"] = copies_of_the_best_weights()
    found["memory"] = failure(train, Hungry(most=4))
    return found


def resumed_with_lora(folder):
    """The weights and the first step of a sharded fit that died at step 10 and resumed, and of one that did not."""

    def run(**fit_context):
        model = short_fit(folder, "classify", "bert+lora", {"sharded_on": "cpu", **fit_context}, epochs=8).bundle.model
        return model.network.state_dict(), model.history.resumed_at

    (folder / "lora").mkdir(exist_ok=True)
    with pytest.raises(KeyboardInterrupt):
        run(checkpointing=dying(folder / "lora", None))
    return run(checkpointing=dying(folder / "lora", None)), run()


def work(folder, rank, cases):
    dist.init_process_group("gloo", f"file://{folder}/meeting", rank=rank, world_size=2)
    replicate, shares, replicas, found = loop.replicate, [], [], {}

    def watched(*arguments, **options):
        replicas.append(replica := replicate(*arguments, **options))
        sizes = [(replica.local(shard).numel(), whole.numel()) for whole, shard in replica.trained()]
        shares.append(sum(held for held, _ in sizes) / sum(whole for _, whole in sizes))
        return replica

    loop.replicate = watched
    for task, family, strategy in cases:
        fit_context = {"sharded_on": "cpu"} if strategy == "fsdp" else {}
        found[task, family, strategy] = learnt(folder, task, family, fit_context, accumulate=2), shares[-1]

    checkpoints._SAVING_SHARE, save = 1, checkpoints.CheckpointManager.save

    def save_and_die(saver):
        save(saver)
        if saver.parts[-1].step == 10:
            dist.barrier()
            raise KeyboardInterrupt

    checkpoints.CheckpointManager.save, fit_context = (
        save_and_die,
        FitContext("mse", sharded_on="cpu", checkpointing=dying(folder, None)),
    )
    with pytest.raises(KeyboardInterrupt):
        fitted(fit_context=fit_context)
    runs = fitted(fit_context=fit_context), fitted(fit_context=FitContext("mse", sharded_on="cpu"))
    found["resumed"] = [(network.state_dict(), history.resumed_at) for network, history in runs]
    if (folder / "bert").exists():
        found["resumed with lora"] = resumed_with_lora(folder)
    found |= faults(folder, rank, replicas)
    torch.save(found, folder / f"{rank}.pt")


def two_workers(folder, cases):
    loopback = "lo0" if sys.platform == "darwin" else "lo"
    environment = os.environ | {"GLOO_SOCKET_IFNAME": loopback, "OMP_NUM_THREADS": "1"}
    options = {"env": environment, "cwd": Path(__file__).parents[3]}
    workers = [
        subprocess.Popen([sys.executable, "-m", __name__, folder, str(rank), cases], **options) for rank in range(2)
    ]
    try:
        assert [worker.wait(600) for worker in workers] == [0, 0]
    finally:
        for worker in workers:
            worker.kill()
    return folder, torch.load(folder / "0.pt")


@pytest.fixture(scope="module")
def process_group(tmp_path_factory):
    return two_workers(tmp_path_factory.mktemp("workers"), "CASES")


@pytest.fixture(scope="module")
def other_process_group(tmp_path_factory):
    from tests.components.imported.tiny import write_model

    folder = tmp_path_factory.mktemp("workers")
    write_model(folder / "bert", "bert", "AutoModel", hidden_dropout_prob=0, attention_probs_dropout_prob=0)
    write_model(folder / "gpt2", "gpt2", "AutoModelForCausalLM", resid_pdrop=0, embd_pdrop=0, attn_pdrop=0)
    write_model(folder / "t5", "t5", "AutoModelForSeq2SeqLM", dropout_rate=0)
    return two_workers(folder, "MORE_CASES")


@pytest.mark.parametrize("case", CASES, ids="-".join)
def test_two_workers_that_accumulate_learn_what_one_does(process_group, case):
    (folder, found), (task, family, strategy) = process_group, case
    figures, share = found[case]
    assert figures == pytest.approx(learnt(folder, task, family, {}), rel=2e-3)
    assert share == (pytest.approx(0.5, abs=0.05) if strategy == "fsdp" else 1)


@pytest.mark.slow
@pytest.mark.parametrize("case", MORE_CASES, ids="-".join)
def test_so_does_every_other_family(other_process_group, case):
    test_two_workers_that_accumulate_learn_what_one_does(other_process_group, case)


def test_a_sharded_training_resumes_exactly(process_group):
    (resumed, step), (whole, _) = process_group[1]["resumed"]
    assert step == 10
    torch.testing.assert_close(resumed, whole, rtol=0, atol=0)


@pytest.mark.slow
def test_so_does_one_with_lora(other_process_group):
    (resumed, step), (whole, _) = other_process_group[1]["resumed with lora"]
    assert step == 10
    torch.testing.assert_close(resumed, whole, rtol=0, atol=0)


def test_a_sharded_rnn_sees_every_update_although_cudnn_would_move_its_weights(process_group):
    assert len({total for total, *_ in process_group[1]["seen"]}) == 6


def test_fsdp_gathers_matrices_in_bfloat16_and_rnns_in_float32(process_group):
    folder, found = process_group
    assert {tuple(types) for _, *types in found["seen"]} == {("torch.float32", "torch.bfloat16")}
    for case, figures in zip(BFLOAT16, found["bfloat16"], strict=True):
        assert figures == pytest.approx(learnt(folder, *case, {}), rel=0.05)


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs CUDA")
def test_a_sharded_rnn_sees_every_update_under_cudnn():
    dist.init_process_group("nccl", store=dist.HashStore(), rank=0, world_size=1)
    try:
        assert len({total for total, *_ in weights_seen_under_fsdp("cuda:0")}) == 6
    finally:
        dist.destroy_process_group()


def test_ddp_searches_for_unused_weights_only_where_there_may_be_some(process_group):
    assert process_group[1]["searches"] == [False, True, True]


def test_when_any_worker_skips_all_do_and_only_the_first_scores_the_next_fit(process_group):
    first, second = process_group[1], torch.load(process_group[0] / "1.pt")
    assert first["skips"] == ["offline", "on worker 1: offline", "offline"]
    assert second["skips"] == ["on worker 0: offline", "offline", "offline"]
    assert (first["scored"], second["scored"]) == (True, False)


def test_only_the_first_worker_keeps_a_copy_of_the_best_weights(process_group):
    assert [torch.load(process_group[0] / f"{rank}.pt")["best_weights"] for rank in range(2)] == [1, 0]


def test_workers_that_run_out_of_memory_ask_for_a_restart_with_more_passes(process_group):
    assert process_group[1]["memory"] == ("the GPU ran out of memory on 16 examples at a time", {"accumulate": 2})


if __name__ == "__main__":
    work(Path(sys.argv[1]), int(sys.argv[2]), globals()[sys.argv[3]])
