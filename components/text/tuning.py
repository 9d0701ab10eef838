"""The defaults and the search space of a pretrained model that follow from whether it is trained with LoRA."""

from seqarena.components.base.settings import Overrides, Range, Space, Value
from seqarena.components.core.task import InstanceT, Learner, OutputT

_RANKS: list[Value] = [8, 16, 32]
_RATE_FACTOR, _MOST_RATE = 10, 1e-3  # adapters start at zero and are few, so they need larger steps


class TuningLearner(Learner[InstanceT, OutputT]):
    """A learner whose family may have the setting `lora`. Its `defaults` and `space` are those for all the weights."""

    def defaults_given(self, stated: Overrides) -> dict[str, Value]:
        defaults = self.defaults()
        if not all(self._lora_choices(stated)):
            return defaults
        rate = defaults["learning_rate"]
        assert isinstance(rate, float)
        return defaults | self.known({"learning_rate": _lora_rate(rate), "train_embeddings": False, "frozen": False})

    def space_given(self, stated: Overrides) -> Space:
        space, choices = super().space_given(stated), self._lora_choices(stated)
        if any(choices) and isinstance(rates := space.get("learning_rate"), Range):
            rate = self.defaults()["learning_rate"]
            assert isinstance(rate, float)
            factor = _lora_rate(rate) / rate
            low = rates.low * (factor if all(choices) else 1)
            space["learning_rate"] = Range(low=low, high=rates.high * factor, log=True)
        if all(choices):
            space.pop("frozen", None)
            if stated.get("lora", True) is True:  # a rank that the user gave is kept
                space["lora"] = _RANKS
        return space

    def _lora_choices(self, stated: Overrides) -> list[bool]:
        """For each value that `lora` may take, whether it turns LoRA on."""
        if "lora" not in self.Config.model_fields:
            return [False]
        lora = stated["lora"] if "lora" in stated else self.defaults().get("lora")
        ranks = [lora.low, lora.high] if isinstance(lora, Range) else lora if isinstance(lora, list) else [lora]
        return [bool(rank) for rank in ranks]


def _lora_rate(rate: float) -> float:
    return max(rate, min(_RATE_FACTOR * rate, _MOST_RATE))
