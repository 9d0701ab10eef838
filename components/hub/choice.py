"""Which pretrained model suits a corpus, a budget and a machine. Downloads nothing and loads no model."""

import math
import re
import time
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from seqarena.components.base.settings import Value
from seqarena.components.base.unicode import normalized

Language = Literal["English", "Chinese", "multilingual"]

_SAMPLE = 1000  # texts read to tell the language and the length
_EPOCHS = 2  # the fewest worth giving a larger model
_CASED_TOKENS = 100_000  # after this many, or one pass, a cased tagger is ahead of an uncased one that trained longer
_DROPOUT_EPOCHS = 4  # a shorter fit has no time to overfit, so dropout would only slow it
_CUT_RATE = 1e-4  # a truncated model's top layer must adapt, and a shallow stack tolerates a higher rate
_EFFICIENCY = 0.62  # of the `cpu_flops` rate: the rest goes to padding, attention, the optimiser and validation
_PRODUCTS_SHARE = 0.7  # of a network's time in single precision
_ROWS = 256  # of the product that is timed
_THREAD_SCALING = 0.8  # n threads give about n to this power
_GPU_FLOPS = 5e12  # assumed, low enough for an old card; the process that chooses need not have one
_SECONDS_WITHOUT_BUDGET = 1800.0  # seconds to plan for where there is no budget

_HAN = re.compile(r"[\u3400-\u9fff]")
_WORD = re.compile(r"[^\W\d_]+")
_PIECE = re.compile(r"[\u3040-\u9fff]|[^\W\u3040-\u9fff]{1,8}|\S")  # about one subword
# Common in English of every register, and rare in other languages that use its alphabet.
_ENGLISH = re.compile(r"the|and|of|to|you|it|that|this|with|for|what|how|my|are|not|have|from|be|at|by|but|your|can")


@dataclass(frozen=True)
class Choice:
    """A model on the Hugging Face Hub, the settings to use it with, and one sentence for the user on why."""

    name: str
    settings: dict[str, Value] | None
    """None if the model has to be skipped."""
    reason: str


@dataclass(frozen=True)
class _Candidate:
    name: str
    width: int
    layers: int
    cased: bool = True
    cut: bool = False
    """Whether `layers` is fewer than the model has."""

    def flops_per_token(self) -> float:
        """The cost of training: a layer has 12 width² weights, and each takes 2 operations forwards and 4 backwards."""
        return 6 * 12 * self.width**2 * self.layers


_CHINESE = "google-bert/bert-base-chinese"
_MULTILINGUAL_MINILM = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"

# Strongest first. The last is also the one to use frozen, when no model can be fine-tuned in time.
_CANDIDATES: dict[Language, list[_Candidate]] = {
    "English": [
        _Candidate("FacebookAI/roberta-base", 768, 12),
        _Candidate("distilbert/distilroberta-base", 768, 6),
        _Candidate("intfloat/e5-small-v2", 384, 12, cased=False),
        _Candidate("sentence-transformers/all-MiniLM-L6-v2", 384, 6, cased=False),
    ],
    "Chinese": [
        _Candidate(_CHINESE, 768, 12),
        *(_Candidate(_CHINESE, 768, layers, cut=True) for layers in (6, 4, 3, 2, 1)),
    ],
    "multilingual": [
        _Candidate("FacebookAI/xlm-roberta-base", 768, 12),
        _Candidate(_MULTILINGUAL_MINILM, 384, 12),
        _Candidate(_MULTILINGUAL_MINILM, 384, 6, cut=True),
    ],
}

_SENTENCE_ENCODERS = [
    _Candidate("sentence-transformers/all-mpnet-base-v2", 768, 12),
    _Candidate("sentence-transformers/all-MiniLM-L12-v2", 384, 12),
    _Candidate("sentence-transformers/all-MiniLM-L6-v2", 384, 6),
]
_LEAST_CONTRASTIVE_EPOCHS = 0.7
_CROSS_ENCODER_PAIRS = 3000  # from fewer, an encoder cannot learn to compare two texts that it reads together


SUMMARIZER, LANGUAGE_MODEL = "google-t5/t5-small", "distilbert/distilgpt2"
# The weights that one token passes through. The output layer is frozen, which saves a third of its training.
_T5_ENCODER, _T5_DECODER, _T5_OUTPUT = 22e6, 22e6, 16.4e6
_GPT_BODY, _GPT_OUTPUT = 42.5e6, 38.6e6
_SOURCE_TOKENS = 512  # the most that T5 reads at once
_FEWEST_PAIRS, _FEWEST_TOKENS = 300, 20_000  # the least training data that makes a fit worth its time
_SCORING_PASSES = 3  # each the size of the validation part: one while training, one after, and the test part
_DECODING_COST = 6.0  # cost of generating a token, in forward passes: four beams, in small, inefficient matrix products


def choose_pretrained(texts: Sequence[str], *, cased: bool, seconds: float | None, gpu: bool) -> Choice:
    """The strongest encoder for the language of `texts` that can be fine-tuned on them in `seconds`.

    If the task is `cased` and the texts have capitals, a brief fit of a model that sees them beats a long one without.
    """
    language = detect_language(sample := _sample(texts))
    tokens = max((_mean_tokens(texts) + 2) * len(texts), 1)
    allowed = _SECONDS_WITHOUT_BUDGET if seconds is None else max(seconds, 0)
    flops = allowed * usable_flops(gpu, training=True)

    candidates = _CANDIDATES[language]
    epochs = {candidate: flops / (tokens * candidate.flops_per_token()) for candidate in candidates}
    affordable = [candidate for candidate in candidates if epochs[candidate] >= _EPOCHS]
    settings: dict[str, Value] = {}
    if cased and any(text != text.lower() for text in sample) and not (affordable and affordable[0].cased):
        smallest = [candidate for candidate in candidates if candidate.cased][-1]
        if epochs[smallest] * tokens >= min(tokens, _CASED_TOKENS):
            affordable, settings["frozen"] = [smallest], False
    chosen = affordable[0] if affordable else candidates[-1]

    if chosen.cut:
        settings |= {"layers": chosen.layers, "learning_rate": _CUT_RATE}
    if gpu:
        settings["train_embeddings"] = True
    elif epochs[chosen] < _DROPOUT_EPOCHS:
        settings["dropout"] = 0.0

    model = chosen.name + (f", cut to {chosen.layers} of its layers," if chosen.cut else "")
    work = f"about {tokens:,.0f} tokens in {allowed:,.0f} s on {'a GPU' if gpu else 'this CPU'}"
    if affordable:
        reason = f"{model} is the strongest {language} encoder on our list that can be fine-tuned on {work}."
    else:
        passes = f"{epochs[chosen]:.1f} passes"
        reason = f"{model} is the smallest {language} encoder on our list, and makes only {passes} over {work}."
    return Choice(chosen.name, settings, reason)


def choose_siamese(pairs: Sequence[str], *, seconds: float | None, gpu: bool) -> Choice | None:
    """The strongest sentence encoder that can be fine-tuned to compare `pairs` in `seconds`.

    None if there are the pairs and the time for a base-sized model that reads both texts at once, which does better.
    """
    tokens = max((_mean_tokens(pairs) + 4) * len(pairs), 1)
    flops = (_SECONDS_WITHOUT_BUDGET if seconds is None else max(seconds, 0)) * usable_flops(gpu, training=True)
    is_english = detect_language(_sample(pairs)) == "English"
    candidates = _SENTENCE_ENCODERS if is_english else [_Candidate(_MULTILINGUAL_MINILM, 384, 12)]
    epochs = {one: flops / (tokens * one.flops_per_token()) for one in (*candidates, _SENTENCE_ENCODERS[0])}
    if len(pairs) >= _CROSS_ENCODER_PAIRS and epochs[_SENTENCE_ENCODERS[0]] >= _DROPOUT_EPOCHS:
        return None
    chosen = next((one for one in candidates if epochs[one] >= _EPOCHS), candidates[-1])
    reason = (
        f"{chosen.name} joins the race: the score rises or falls with how alike two texts are, which it has learnt."
    )
    return Choice(chosen.name, {"dropout": 0.0} if epochs[chosen] < _DROPOUT_EPOCHS else {}, reason)


def choose_sentence_encoder(
    texts: Sequence[str], predicted: int, trainings: int, *, seconds: float | None, gpu: bool, quickest: bool = False
) -> Choice:
    """The strongest or `quickest` sentence encoder that embeds `texts` and `predicted` more like them in `seconds`.

    With `trainings`, it is fine-tuned contrastively on the texts that many times, and embeds them after each.
    """
    is_english = detect_language(_sample(texts)) == "English"
    candidates = _SENTENCE_ENCODERS if is_english else [_Candidate(_MULTILINGUAL_MINILM, 384, 12)]
    allowed, rate = _SECONDS_WITHOUT_BUDGET if seconds is None else max(seconds, 0), usable_flops(gpu)

    def needed(candidate: _Candidate, epochs: float) -> float:
        read = max(trainings, 1) * len(texts) + predicted  # a forward pass is a third of a training step
        tokens = (_mean_tokens(texts) + 2) * (read / 3 + trainings * epochs * len(texts))
        return tokens * candidate.flops_per_token() / rate

    chosen = next((one for one in candidates if not quickest and needed(one, _EPOCHS) <= allowed), candidates[-1])
    use = "contrastive fine-tuning" if trainings else "frozen embeddings"
    if (least := needed(chosen, _LEAST_CONTRASTIVE_EPOCHS)) > allowed:
        return Choice(chosen.name, None, f"{use} would take about {least:,.0f} s, and its share is {allowed:,.0f} s")
    merit = "quickest" if quickest else "strongest"
    return Choice(chosen.name, {}, f"{chosen.name} is the {merit} sentence encoder with time for {use}.")


def choose_encoder_decoder(
    sources: Sequence[str], targets: Sequence[str], held_out: int, *, seconds: float | None, gpu: bool
) -> Choice:
    """T5, if it can be fine-tuned and write `held_out` outputs in `seconds`."""
    read, written = min(_mean_tokens(sources), _SOURCE_TOKENS) * _T5_ENCODER, _mean_tokens(targets) + 1
    learning = min(len(sources), _FEWEST_PAIRS) * (6 * read + written * (6 * _T5_DECODER + 4 * _T5_OUTPUT))
    pieces = max(math.ceil(_mean_tokens(sources) / _SOURCE_TOKENS), 1)
    scoring = held_out * pieces * 2 * (read + _DECODING_COST * written * (_T5_DECODER + _T5_OUTPUT))
    return _if_affordable(SUMMARIZER, sources, learning + _SCORING_PASSES * scoring, seconds, gpu)


def choose_language_model(lines: Sequence[str], held_out: Sequence[str], *, seconds: float | None, gpu: bool) -> Choice:
    """DistilGPT2, if it can learn and then score the `held_out` lines in `seconds`."""
    learnt, scored = ((_mean_tokens(part) + 1) * len(part) for part in (lines, held_out))
    learning = min(learnt, _FEWEST_TOKENS) * (6 * _GPT_BODY + 4 * _GPT_OUTPUT)
    return _if_affordable(
        LANGUAGE_MODEL, lines, learning + _SCORING_PASSES * scored * 2 * (_GPT_BODY + _GPT_OUTPUT), seconds, gpu
    )


def detect_language(texts: Sequence[str]) -> Language:
    """English or Chinese if the texts are clearly so; anything else needs a multilingual model."""
    text = normalized("NFKC", " ".join(text[:1000] for text in texts)).lower()
    words = _WORD.findall(text)
    letters = "".join(words)
    han, latin = len(_HAN.findall(letters)), sum(map(str.isascii, letters))
    # Japanese has Chinese characters too, but among many of its own.
    if han > 0.3 * len(letters) and han + latin > 0.9 * len(letters):
        return "Chinese"
    if latin > 0.98 * len(letters) and sum(bool(_ENGLISH.fullmatch(word)) for word in words) > 0.06 * len(words):
        return "English"
    return "multilingual"


def cpu_flops(seconds: float = 0.3, *, training: bool = False) -> float:
    """Operations a second in a layer of the size that fine-tuning has, on torch's current threads.

    One thread is timed, and its quickest run counts. Whatever else is starting up now will be idle during training,
    and would stall a product that waits for every core. A quicker kernel, for `training` or for inference, counts
    for the share of a network's time that it speeds up.
    """
    import torch

    from seqarena.components.training.cpu_kernels import has_native_bfloat16, use_onednn

    def quickest(layer: torch.nn.Linear) -> float:
        inputs, times = torch.ones(_ROWS, layer.in_features, dtype=layer.weight.dtype), list[float]()
        while sum(times) < seconds / 2 or len(times) < 3:
            began = time.perf_counter()
            layer(inputs)
            times.append(time.perf_counter() - began)
        return min(times)

    layer, threads = torch.nn.Linear(384, 1536, bias=False, device="meta"), torch.get_num_threads()
    layer.weight = torch.nn.Parameter(torch.ones(layer.weight.shape), requires_grad=False)
    torch.set_num_threads(1)
    plain = quickest(layer)
    use_onednn(layer)
    quicker = quickest(layer.bfloat16() if training and has_native_bfloat16() else layer)
    torch.set_num_threads(threads)
    mixed = _PRODUCTS_SHARE * quicker + (1 - _PRODUCTS_SHARE) * plain
    return 2 * _ROWS * layer.weight.numel() / mixed * math.pow(threads, _THREAD_SCALING)


def _if_affordable(name: str, texts: Sequence[str], operations: float, seconds: float | None, gpu: bool) -> Choice:
    if detect_language(_sample(texts)) != "English":
        return Choice(name, None, "it knows only English, which this text does not seem to be")
    needed, allowed = operations / usable_flops(gpu), _SECONDS_WITHOUT_BUDGET if seconds is None else max(seconds, 0)
    cost = f"a short fine-tuning and its scoring take about {needed:,.0f} s on {'a GPU' if gpu else 'this CPU'}"
    if needed > allowed:
        return Choice(
            name, None, f"{cost}, and its share is {allowed:,.0f} s; raise --budget, or name it in --families"
        )
    settings: dict[str, Value] = {"train_embeddings": True} if gpu else {"dropout": 0.0}
    return Choice(name, settings, f"{name} joins the race: the text is English, and {cost}.")


def usable_flops(gpu: bool, *, training: bool = False) -> float:
    """The operations a second of a GPU, or of this machine's cores. Give `training` for work that is little else."""
    return _GPU_FLOPS if gpu else _EFFICIENCY * cpu_flops(training=training)


def _sample(texts: Sequence[str]) -> Sequence[str]:
    return texts[:: max(len(texts) // _SAMPLE, 1)]


def _mean_tokens(texts: Sequence[str]) -> float:
    sample = _sample(texts)
    return sum(len(_PIECE.findall(text)) for text in sample) / max(len(sample), 1)
