"""Our training of `respond` with LoRA: `lora_ours.py MODEL PAIRS RANK BATCH_SIZE [--same-batches]`."""

import json
import resource
import sys
from pathlib import Path

import numpy as np

from seqarena.components.base.chat import Message
from seqarena.components.core import catalog
from seqarena.components.tasks.respond.examples import ConversationTokenizer, examples_of
from seqarena.components.tasks.respond.learner import RespondLearner, search_for
from seqarena.components.tasks.respond.model import RespondModel
from seqarena.components.tasks.respond.schema import Conversation, RespondSpec
from seqarena.components.tasks.respond.task import CHAT, Respond
from seqarena.components.training import loop
from seqarena.components.training.batches import Indices
from seqarena.components.training.context import FitContext
from seqarena.components.training.lora import merge_adapters
from seqarena.components.writing.pairs import Pairs
from seqarena.components.writing.teacher_forcing import TeacherForcing

E2E = RespondSpec(rows=42_061, prompt_tokens=36, response_tokens=26)  # so that the defaults are the whole file's
ANSWERED = 8  # prompts, after the training, so that the peak memory covers merging and decoding too


class InOrder(Pairs):
    """The batches of a sequential sampler."""

    def epoch(self, batch_size: int, rng: np.random.Generator) -> list[Indices]:
        return np.split(np.arange(len(self.examples)), range(batch_size, len(self.examples), batch_size))


def main(name: str, file: str, rank: str, batch_size: str, *flags: str) -> dict[str, float | None]:
    learner, same = catalog.learner(Respond(E2E), f"hf:{name}"), "--same-batches" in flags
    assert isinstance(learner, RespondLearner)
    stated = {"lora": int(rank), "epochs": 1} | ({"batch_size": int(batch_size)} if same else {})
    config, fit_context = learner.Config.model_validate(learner.defaults_given(stated) | stated), FitContext("chrf")
    writer = learner.new_writer([], config, fit_context, CHAT)
    pairs = [((Message("user", pair["prompt"]),), pair["response"]) for pair in json.loads(Path(file).read_text())]
    examples = examples_of(ConversationTokenizer(writer)([[pair] for pair in pairs]))
    batches = (InOrder if same else Pairs)(examples, config.batch_tokens, share_prefix=not same)

    network = TeacherForcing(writer, config.label_smoothing)
    history = loop.train(network, batches, None, config, fit_context)
    merge_adapters(network)
    model = RespondModel(writer, search_for([len(example.places) for example in examples]))
    model.predict([Conversation.of(messages) for messages, _ in pairs[:ANSWERED]])
    return {
        "tokens": sum(len(example.output) for example in examples),
        "seconds": history.epoch_seconds,
        "loss": history.best.train_loss,
        "bytes": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024,
    }


if __name__ == "__main__":
    print(json.dumps(main(*sys.argv[1:])))
