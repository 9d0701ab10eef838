"""Saving a training in progress, and going on from there in another process."""

import tempfile
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Protocol

import numpy as np
import torch
from torch import Tensor

from seqarena.components.training.context import Control
from seqarena.components.training.process_group import Team

_SAVING_SHARE = 0.1  # of the time, at most: a large model is saved less often than asked


class Stateful(Protocol):
    def state_dict(self) -> dict[str, Any]: ...

    def load_state_dict(self, state: dict[str, Any]) -> None: ...


class Position:
    """How far a training has come."""

    def __init__(self, rng: np.random.Generator) -> None:
        self.step = self.steps_in_epoch = 0
        self.progress = self.train_seconds = self.check_seconds = 0.0
        self._rng = rng
        self._epoch_draws = rng.bit_generator.state

    def begin_epoch(self) -> np.random.Generator:
        """What the epoch draws its batches from. An epoch that is resumed draws the same ones again."""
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


class Saver:
    """Saves and restores `parts` together. A save counts only for the same `plan` and the same number of workers."""

    def __init__(self, control: Control, team: Team, plan: object, parts: Sequence[Stateful]) -> None:
        self.checkpointing, self.team, self.parts = control.checkpointing, team, parts
        self.plan = repr((plan, team.size))
        self._due = time.time() + self.checkpointing.seconds if self.checkpointing else None

    def is_due(self) -> bool:
        return self._due is not None and time.time() >= self._due

    def save(self) -> None:
        """Every worker must call this together. The first one writes."""
        assert self.checkpointing
        began = time.time()
        state = {
            "plan": self.plan,
            "parts": [part.state_dict() for part in self.parts],
            "draws": self.team.gather(self._draws()),
        }
        if self.team.rank == 0:
            with tempfile.TemporaryDirectory() as scratch:
                torch.save(state, file := Path(scratch) / "checkpoint.pt")
                self.checkpointing.put(file)
        self._due = time.time() + max(self.checkpointing.seconds, (time.time() - began) * (1 / _SAVING_SHARE - 1))

    def restore(self) -> bool:
        """Whether there was a save to go on from."""
        if self.checkpointing is None:
            return False
        with tempfile.TemporaryDirectory() as scratch:
            if not self.checkpointing.get(file := Path(scratch) / "checkpoint.pt"):
                return False
            state = torch.load(file, map_location="cpu", weights_only=True)
        if state["plan"] != self.plan:
            return False
        for part, saved in zip(self.parts, state["parts"], strict=True):
            part.load_state_dict(saved)
        on_host, *on_device = state["draws"][self.team.rank]
        torch.set_rng_state(on_host)
        if on_device and self.team.device.type == "cuda":
            torch.cuda.set_rng_state(on_device[0], self.team.device)
        return True

    def _draws(self) -> list[Tensor]:
        """The state of the generators that dropout draws from."""
        device = self.team.device
        return [torch.get_rng_state(), *([torch.cuda.get_rng_state(device)] if device.type == "cuda" else [])]
