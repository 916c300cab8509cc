"""The peer's side of each comparison of training: the Trainer, tuned."""

import math
import tempfile
import time
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
import torch
import transformers
import transformers.trainer_pt_utils

from benchmarks.workload import BATCH_SIZE, MAX_LENGTH, TARGET, TURNS, Workload, serve
from keras_figlang.data.examples import Example
from keras_figlang.data.metrics import measure

TUNED = {
    "per_device_train_batch_size": BATCH_SIZE,
    "per_device_eval_batch_size": BATCH_SIZE,
    "train_sampling_strategy": "group_by_length",
    "optim": "adamw_torch_fused",
}


def _load(workload: Workload) -> tuple[Any, Any]:
    torch.set_num_threads(workload.threads)
    transformers.set_seed(0)
    return (
        transformers.AutoTokenizer.from_pretrained(workload.encoder),
        transformers.AutoModelForSequenceClassification.from_pretrained(workload.encoder),
    )


def _tokenise(tokenizer: Any, examples: Sequence[Example]) -> list[dict[str, Any]]:
    contexts = [
        tokenizer.sep_token.join(turn.strip() for turn in row.context[-TURNS:]) for row in examples
    ]
    responses = [row.response.strip() for row in examples]
    ids = tokenizer(contexts, responses, truncation=True, max_length=MAX_LENGTH).input_ids
    return [
        {"input_ids": row, "label": int(label)}
        for row, label in zip(ids, TARGET.encode(examples).argmax(axis=1), strict=True)
    ]


class _StepTimes(transformers.TrainerCallback):
    def __init__(self) -> None:
        self.ends: list[float] = []

    def on_step_end(self, *_: Any, **__: Any) -> None:
        self.ends.append(time.perf_counter())


def _trainer(workload: Workload, examples: Sequence[Example], folder: str, **settings: Any) -> Any:
    tokenizer, model = _load(workload)
    arguments = transformers.TrainingArguments(
        folder, use_cpu=True, report_to="none", **TUNED, **settings
    )
    return transformers.Trainer(
        model, arguments, train_dataset=_tokenise(tokenizer, examples), processing_class=tokenizer
    )


def _group_as_on_the_whole_file() -> None:
    """The Trainer sorts within a quarter of a small sample, and so would pad more."""
    utilities = transformers.trainer_pt_utils
    utilities.get_length_grouped_indices = partial(
        utilities.get_length_grouped_indices, mega_batch_mult=50
    )


def train(workload: Workload, **settings: Any) -> dict[str, float]:
    """One epoch, timed from the end of its first step."""
    examples, times = workload.examples(), _StepTimes()
    _group_as_on_the_whole_file()
    with tempfile.TemporaryDirectory() as folder:
        trainer = _trainer(
            workload, examples, folder, num_train_epochs=1, save_strategy="no", **settings
        )
        trainer.add_callback(times)
        trainer.train()
    rows = len(examples) - trainer.args.per_device_train_batch_size
    return {"rows_a_second": rows / (times.ends[-1] - times.ends[0])}


def whole_run(workload: Workload) -> dict[str, float]:
    """Up to two epochs in bfloat16. It validates four times in each, and stops at the goal."""
    train_rows, validation = workload.split()
    scores = []

    def validate(result: Any) -> dict[str, float]:
        decided = TARGET.decide(result.predictions)
        # It sorts the validation rows by length too, so the labels must be its own.
        scores.append(measure(TARGET, np.eye(2)[result.label_ids], decided))
        trainer.control.should_training_stop = scores[-1] >= workload.goal
        return {}

    schedule = {"num_train_epochs": 2, "learning_rate": 2e-5, "warmup_steps": 0.1}
    checks = {"eval_steps": math.ceil(len(train_rows) / BATCH_SIZE / 4), "save_strategy": "no"}
    with tempfile.TemporaryDirectory() as folder:
        trainer = _trainer(workload, train_rows, folder, bf16=True, **schedule, **checks)
        trainer.args.eval_strategy = transformers.IntervalStrategy.STEPS
        trainer.eval_dataset = _tokenise(trainer.processing_class, validation)
        trainer.compute_metrics = validate
        trainer.train()
        trainer.save_model()
    return {"macro_f1": max(scores)}


if __name__ == "__main__":
    serve({"train": train, "train_bfloat16": partial(train, bf16=True), "whole_run": whole_run})
