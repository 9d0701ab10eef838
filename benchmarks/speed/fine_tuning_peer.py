"""Trainer, and nothing of seqarena: `fine_tuning_peer.py MODEL TRAIN DEV TARGET [--grouped] [--bf16]`."""

import json
import sys
import tempfile
from contextlib import redirect_stdout
from typing import Any

import pandas as pd
from transformers import AutoModelForSequenceClassification, AutoTokenizer, Trainer, TrainerCallback, TrainingArguments

GROUPED = {"per_device_train_batch_size": 32, "train_sampling_strategy": "group_by_length"}
BF16 = {"bf16": True, "use_cpu": True}


def main(name: str, train_file: str, dev_file: str, target: str, *flags: str) -> list[float]:
    frames = [pd.read_csv(file, keep_default_na=False) for file in (train_file, dev_file)]
    labels, tokenizer = sorted(set(frames[0]["label"])), AutoTokenizer.from_pretrained(name)
    train, validation = (
        [{**tokenizer(row.text, truncation=True), "labels": labels.index(row.label)} for row in frame.itertuples()]
        for frame in frames
    )
    curve: list[float] = []

    class StopAtTarget(TrainerCallback):
        def on_evaluate(self, args: Any, state: Any, control: Any, metrics: dict[str, float], **_: Any) -> None:
            curve.append(metrics["eval_accuracy"])
            control.should_training_stop |= curve[-1] >= float(target)

    with tempfile.TemporaryDirectory() as scratch:
        changes = (GROUPED if "--grouped" in flags else {}) | (BF16 if "--bf16" in flags else {})
        Trainer(
            AutoModelForSequenceClassification.from_pretrained(name, num_labels=len(labels)),
            TrainingArguments(scratch, eval_strategy="epoch", save_strategy="no", disable_tqdm=True, **changes),
            train_dataset=train,
            eval_dataset=validation,
            processing_class=tokenizer,
            compute_metrics=lambda seen: {"accuracy": (seen.predictions.argmax(1) == seen.label_ids).mean()},
            callbacks=[StopAtTarget()],
        ).train()
    return curve


if __name__ == "__main__":
    with redirect_stdout(sys.stderr):
        accuracies = main(*sys.argv[1:])
    print(json.dumps({"validation": accuracies}))
