"""Trainer with `peft`, and nothing of seqarena: `lora_peer.py MODEL PAIRS RANK BATCH_SIZE [--grouped] [--bf16]`."""

import json
import resource
import sys
import tempfile
import time
from contextlib import redirect_stdout
from pathlib import Path
from typing import Any

import torch
from peft import LoraConfig, get_peft_model
from transformers import (
    AutoModelForCausalLM,
    AutoTokenizer,
    DataCollatorForSeq2Seq,
    Trainer,
    TrainerCallback,
    TrainingArguments,
)

IGNORED = -100
SCHEDULE = {"num_train_epochs": 1, "learning_rate": 6.7e-4, "warmup_steps": 0.1}  # as seqarena's for this model


def main(name: str, file: str, rank: str, batch_size: str, *flags: str) -> dict[str, float]:
    tokenizer, examples = AutoTokenizer.from_pretrained(name), []
    for pair in json.loads(Path(file).read_text()):
        messages = [{"role": "user", "content": pair["prompt"]}]
        prompt = tokenizer.apply_chat_template(messages, add_generation_prompt=True, return_dict=False)
        response = [*tokenizer.encode(pair["response"], add_special_tokens=False), tokenizer.eos_token_id]
        examples.append({"input_ids": prompt + response, "labels": [IGNORED] * len(prompt) + response})
    adapters = LoraConfig(r=int(rank), lora_alpha=2 * int(rank), target_modules="all-linear", task_type="CAUSAL_LM")
    model = get_peft_model(AutoModelForCausalLM.from_pretrained(name, dtype=torch.float32), adapters)
    times: list[float] = []

    class Clock(TrainerCallback):
        def on_epoch_begin(self, *_: Any, **__: Any) -> None:
            times.append(time.perf_counter())

        on_epoch_end = on_epoch_begin

    batching = {
        "per_device_train_batch_size": int(batch_size),
        "train_sampling_strategy": "group_by_length" if "--grouped" in flags else "sequential",
    }
    with tempfile.TemporaryDirectory() as scratch:
        arguments = TrainingArguments(
            scratch, save_strategy="no", use_cpu=True, bf16="--bf16" in flags, disable_tqdm=True, **batching, **SCHEDULE
        )
        collator = DataCollatorForSeq2Seq(tokenizer)
        outcome = Trainer(model, arguments, collator, examples, callbacks=[Clock()]).train()
    return {
        "tokens": sum(len(example["input_ids"]) for example in examples),
        "seconds": times[-1] - times[0],
        "loss": outcome.training_loss,
        "bytes": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024,
    }


if __name__ == "__main__":
    with redirect_stdout(sys.stderr):
        figures = main(*sys.argv[1:])
    print(json.dumps(figures))
