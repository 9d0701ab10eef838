"""Choose the Chronos model that fits the time budget, by estimating its FLOPs. Needs no download."""

from typing import NamedTuple

from seqarena.components.base.settings import Overrides, Value
from seqarena.components.hub.choice import Choice
from seqarena.components.tasks.forecast.data.spec import ForecastSpec
from seqarena.components.tasks.forecast.models.pretrained import cost

BEST = "amazon/chronos-2"
BATCH_SIZE, MOST_STEPS = 32, 1000
CHECKS = 4
"""How often a fine-tuning is scored on validation, besides once before it."""

_PATCH = 16
_CONTEXTS = (8192, 6144, 4096, 3072, 2048, 1536, 1024, 768, 512, 384, 256)
_AMPLE_CONTEXT = 512  # a longer season than this is not worth a smaller model
_LEAST_CONTEXT, _BOLT_CONTEXT = 128, 2048
_RANK, _LEAST_STEPS = 8, 100
_TRAINING_COST = 4  # in forward passes, with dropout and padding
_UNASKED_TUNING_SHARE = 0.5  # of its time; fine-tuning may gain nothing, so the rest is left to other families
_ATTENTION = 0.018  # the millions of weights that cost as much as attending to one more token
_SHORT_TOKENS, _LONG_ATTENTION = 64, 0.5  # as measured in races, a CPU pays this much more for each token beyond those
_GROUP_ATTENTION = 21.2  # the millions of weights that a lone variate does not pass through


class _Size(NamedTuple):
    """A model's size. Weights are counted in millions, and `reach` is the most steps that one pass forecasts."""

    name: str
    weights: float
    per_token: float
    per_case: float
    reach: int

    def flops(self, spec: ForecastSpec, context: int, *, joint: bool, gpu: bool) -> float:
        """The FLOPs of one forecast."""
        tokens, per_token = cost.patches_read(spec, context, _PATCH) + 1, self.per_token
        if self.name == BEST:
            tokens += -(-min(spec.horizon, self.reach) // _PATCH)
            per_token += _ATTENTION * tokens - (0 if joint or _covariates(spec) else _GROUP_ATTENTION)
            per_token += 0 if gpu else _LONG_ATTENTION * max(tokens - _SHORT_TOKENS, 0)
            tokens *= 1 + _covariates(spec)
        return 2e6 * cost.passes(spec.horizon, self.reach) * (tokens * per_token + self.per_case)


# Chronos-Bolt-base is left out: it costs as much as Chronos-2, and is less accurate.
_CHRONOS_2 = _Size(BEST, 119.5, 115.8, 0, 1024)
# Bolt's decoder runs on few rows at a time, so its weights count twice. So do most of the tiny model's.
_BOLTS = (
    _Size("amazon/chronos-bolt-small", 47.7, 23.1, 48, 64),
    _Size("amazon/chronos-bolt-mini", 21.2, 11.5, 22, 64),
    _Size("amazon/chronos-bolt-tiny", 8.7, 6.0, 10, 64),
)


def choose_chronos(spec: ForecastSpec, cases: int, seconds: float | None, *, gpu: bool, stated: Overrides) -> Choice:
    """The most accurate Chronos that loads and forecasts `cases` histories in `seconds`, on one core or a GPU.

    It is fine-tuned if the user's `stated` settings ask for that, or if they are silent and there is ample time.
    """
    # The series of a hierarchy are forecast together in any case, so joint prediction has no drawback there.
    joint = bool(stated.get("joint", spec.hierarchy is not None))
    together: dict[str, Value] = {"joint": True} if joint else {}
    if seconds is None:
        reason = f"{BEST} is the most accurate, and time is not limited."
        return Choice(BEST, {"model": BEST, "context": _CONTEXTS[0], **together}, reason)

    def needed(size: _Size, context: int, steps: int = 0) -> float:
        forecasts = cases + (steps and cases * (CHECKS + 1) + steps * BATCH_SIZE * _TRAINING_COST)
        computing = cost.computing_seconds(forecasts * size.flops(spec, context, joint=joint, gpu=gpu), gpu=gpu)
        return cost.loading_seconds(1e6 * size.weights) + computing

    def chosen(size: _Size, context: int, steps: int = 0) -> Choice:
        settings: dict[str, Value] = {"model": size.name, "context": context, **(together if size.name == BEST else {})}
        settings |= {"lora": _RANK, "steps": steps} if steps else {}
        reason = (
            f"{size.name}, reading up to {context:,} steps{' and fine-tuned with LoRA' if steps else ''}, should take "
            f"about {needed(size, context, steps):.0f} s of the {seconds:.0f} s available for {cases:,} forecasts"
        )
        if (in_full := needed(_CHRONOS_2, _CONTEXTS[0])) > seconds:
            reason += f"; {BEST} in full would take {in_full:.0f} s"
        return Choice(size.name, settings, f"{reason}.")

    def most_steps(context: int, allowed: float) -> int:
        counts = range(MOST_STEPS, _LEAST_STEPS - 1, -100)
        return next((steps for steps in counts if needed(_CHRONOS_2, context, steps) <= allowed), 0)

    least = _least_context(spec)
    contexts = [*(context for context in _CONTEXTS if context > least), least]
    if stated.get("lora"):  # if too few steps fit, the clock cuts the training short
        context = next((context for context in contexts if most_steps(context, seconds)), least)
        return chosen(_CHRONOS_2, context, most_steps(context, seconds) or _LEAST_STEPS)
    if "lora" not in stated and (steps := most_steps(contexts[0], seconds * _UNASKED_TUNING_SHARE)):
        return chosen(_CHRONOS_2, contexts[0], steps)

    # Chronos-2 with a short history is more accurate than Bolt with a long one, and it alone reads covariates.
    candidates = [(_CHRONOS_2, context) for context in contexts]
    if not stated.get("joint"):
        candidates += [(size, context) for size in _BOLTS for context in contexts if context <= _BOLT_CONTEXT]
    for size, context in candidates:
        if needed(size, context) <= seconds:
            return chosen(size, context)
    return Choice(
        BEST, None, f"even its smallest model cannot forecast {cases:,} held-out cases in its {seconds:.0f} s"
    )


def _least_context(spec: ForecastSpec) -> int:
    """Whole patches that show one cycle of the longest season that fits, and the start of it again."""
    cycle = max((season for season in spec.seasons if season + spec.season <= _AMPLE_CONTEXT), default=0)
    least = min(max(_LEAST_CONTEXT, cycle + spec.season, 2 * spec.horizon), _AMPLE_CONTEXT)
    return least + -least % _PATCH


def _covariates(spec: ForecastSpec) -> int:
    return sum(covariate.kind != "static" for covariate in spec.covariates)
