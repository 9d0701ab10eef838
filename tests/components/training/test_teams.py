"""Two processes over gloo, without Ray: under DDP and FSDP they learn what one does."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
import torch
import torch.distributed as dist

from seqarena.components import fitting
from seqarena.components.core import catalog
from seqarena.components.training import loop, resuming
from seqarena.components.training.context import FitContext
from tests.components.tasks.forecast import toys as series
from tests.components.tasks.text.toys import prepare, reviews, sentences
from tests.components.tasks.writing.toys import counting, echoes
from tests.components.training.test_resuming import dying, fitted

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
MORE_CASES = [
    *(("classify", family, "fsdp") for family in [*catalog.FAMILIES, "bert"] if family != "cnn"),
    *((task, family, "fsdp") for task in ("tag", "forecast", "generate") for family in ("lstm", "transformer")),
    ("generate", "gpt2", "fsdp"),
    ("translate", "t5", "fsdp"),
]


def learnt(folder, task, family, fit_context, **more):
    """The training losses and validation errors of a short fit without dropout."""
    prepared = PROBLEMS[task]()
    family = family if family in catalog.FAMILIES else f"hf:{folder / family}"
    known = catalog.learner(prepared.task, family).Config.model_fields
    wishes = {"width": 16, "layers": 1, "epochs": 2, "batch_size": 15, "windows_per_epoch": 30, "beam_size": 1, **more}
    wishes |= {key: 0.0 for key in known if "dropout" in key}
    settings = {key: value for key, value in wishes.items() if key in known}
    cases = prepared.task.cases(prepared.validation, prepared.train, thin=True)
    fit_context = FitContext(next(iter(prepared.task.metrics)), **fit_context)
    history = fitting.fit(prepared.task, family, settings, prepared.train, cases, fit_context).bundle.model.history
    return [figure for point in history.curve for figure in (point.train_loss or 0, point.validation_loss)]


def work(folder, rank, cases):
    dist.init_process_group("gloo", f"file://{folder}/meeting", rank=rank, world_size=2)
    replicate, shares, found = loop.replicate, [], {}

    def watched(*arguments, **options):
        replica = replicate(*arguments, **options)
        sizes = [(replica.local(shard).numel(), whole.numel()) for whole, shard in replica.trained()]
        shares.append(sum(held for held, _ in sizes) / sum(whole for _, whole in sizes))
        return replica

    loop.replicate = watched
    for task, family, strategy in cases:
        fit_context = {"sharded_on": "cpu"} if strategy == "fsdp" else {}
        found[task, family, strategy] = learnt(folder, task, family, fit_context, accumulate=2), shares[-1]

    resuming._SAVING_SHARE, save = 1, resuming.CheckpointManager.save

    def save_and_die(saver):
        save(saver)
        if saver.parts[-1].step == 10:
            dist.barrier()
            raise KeyboardInterrupt

    resuming.CheckpointManager.save, fit_context = (
        save_and_die,
        FitContext("mse", sharded_on="cpu", checkpointing=dying(folder, None)),
    )
    with pytest.raises(KeyboardInterrupt):
        fitted(fit_context=fit_context)
    runs = fitted(fit_context=fit_context), fitted(fit_context=FitContext("mse", sharded_on="cpu"))
    found["resumed"] = [(network.state_dict(), history.resumed_at) for network, history in runs]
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
    return two_workers(tmp_path_factory.mktemp("team"), "CASES")


@pytest.fixture(scope="module")
def other_team(tmp_path_factory):
    from tests.components.imported.tiny import write_model

    folder = tmp_path_factory.mktemp("team")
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
def test_so_does_every_other_family(other_team, case):
    test_two_workers_that_accumulate_learn_what_one_does(other_team, case)


def test_a_sharded_training_resumes_exactly(process_group):
    (resumed, step), (whole, _) = process_group[1]["resumed"]
    assert step == 10
    torch.testing.assert_close(resumed, whole, rtol=0, atol=0)


if __name__ == "__main__":
    work(Path(sys.argv[1]), int(sys.argv[2]), globals()[sys.argv[3]])
