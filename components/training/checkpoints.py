"""Checkpoint a training in progress, and resume it in another process."""

import tempfile
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Protocol

import numpy as np
import torch
from torch import Tensor

from seqarena.components.training.context import FitContext
from seqarena.components.training.distributed.process_group import ProcessGroup

_SAVING_SHARE = 0.1  # the largest share of the time spent saving: a large model is saved less often than asked


class Stateful(Protocol):
    def state_dict(self) -> dict[str, Any]: ...

    def load_state_dict(self, state: dict[str, Any]) -> None: ...


class TrainState:
    """The training loop's counters and timings, and the random state of its batch order."""

    def __init__(self, rng: np.random.Generator) -> None:
        self.step = self.steps_in_epoch = 0
        self.progress = self.train_seconds = self.check_seconds = 0.0
        self._rng = rng
        self._epoch_draws = rng.bit_generator.state

    def begin_epoch(self) -> np.random.Generator:
        """Return the generator for this epoch's batches. A resumed epoch draws the same batches again."""
        self._rng.bit_generator.state = self._epoch_draws
        return self._rng

    def advance(self, train_seconds: float) -> None:
        self.step, self.steps_in_epoch, self.train_seconds = self.step + 1, self.steps_in_epoch + 1, train_seconds

    def end_epoch(self) -> None:
        self.steps_in_epoch, self._epoch_draws = 0, self._rng.bit_generator.state

    def state_dict(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_rng"}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        vars(self).update(state)


class CheckpointManager:
    """Saves and restores `parts` together. A checkpoint is restored only if `plan` and the world size match."""

    def __init__(
        self, fit_context: FitContext, process_group: ProcessGroup, plan: object, parts: Sequence[Stateful]
    ) -> None:
        self.checkpointing, self.process_group, self.parts = fit_context.checkpointing, process_group, parts
        self.plan = repr((plan, process_group.size))
        self._due = time.time() + self.checkpointing.seconds if self.checkpointing else None

    def is_due(self) -> bool:
        return self._due is not None and time.time() >= self._due

    def save(self, *, commit: bool = True) -> None:
        """Write a checkpoint. Every worker must call this together, and rank 0 writes the file."""
        assert self.checkpointing
        began = time.time()
        state = {
            "plan": self.plan,
            "parts": [part.state_dict() for part in self.parts],
            "draws": self.process_group.gather(self._draws()),
        }
        if self.process_group.rank == 0:
            with tempfile.TemporaryDirectory() as scratch:
                torch.save(state, file := Path(scratch) / "checkpoint.pt")
                self.checkpointing.put(file)
        if commit:
            self.checkpointing.commit()
        self._due = time.time() + max(self.checkpointing.seconds, (time.time() - began) * (1 / _SAVING_SHARE - 1))

    def restore(self) -> bool:
        """Load the last checkpoint if there is one that matches, and return whether there was."""
        if self.checkpointing is None:
            return False
        with tempfile.TemporaryDirectory() as scratch:
            if not self.checkpointing.get(file := Path(scratch) / "checkpoint.pt"):
                return False
            # Mapped, so that a worker does not hold the parts that only rank 0 keeps.
            state = torch.load(file, map_location="cpu", weights_only=True, mmap=True)
        if state["plan"] != self.plan:
            return False
        for part, saved in zip(self.parts, state["parts"], strict=True):
            part.load_state_dict(saved)
        on_host, *on_device = state["draws"][self.process_group.rank]
        torch.set_rng_state(on_host)
        if on_device and self.process_group.device.type == "cuda":
            torch.cuda.set_rng_state(on_device[0], self.process_group.device)
        return True

    def _draws(self) -> list[Tensor]:
        """The state of the generators that dropout draws from."""
        device = self.process_group.device
        return [torch.get_rng_state(), *([torch.cuda.get_rng_state(device)] if device.type == "cuda" else [])]
