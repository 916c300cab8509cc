"""The peers' side of each comparison: transformers on PyTorch, and ONNX Runtime."""

import tempfile
import time
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
import torch
import transformers
import transformers.trainer_pt_utils

from benchmarks.workload import BATCH_SIZE, MAX_LENGTH, TARGET, TURNS, Workload, serve
from keras_figlang.data.examples import Example
from keras_figlang.data.metrics import score

TUNED = {
    "per_device_train_batch_size": BATCH_SIZE,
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
    arguments = transformers.TrainingArguments(folder, use_cpu=True, report_to="none", **settings)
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
    """Three epochs at the defaults, scored like ours by the best of them."""
    train_rows, validation = workload.split()
    epochs = []

    def validate(result: Any) -> dict[str, float]:
        scores = score(TARGET, TARGET.encode(validation), TARGET.decide(result.predictions))
        low, high = scores.intervals["macro_f1"]
        epochs.append({"macro_f1": scores.metrics["macro_f1"], "margin": (high - low) / 2})
        return {}

    with tempfile.TemporaryDirectory() as folder:
        trainer = _trainer(workload, train_rows, folder)
        trainer.args.eval_strategy = transformers.IntervalStrategy.EPOCH
        trainer.eval_dataset = _tokenise(trainer.processing_class, validation)
        trainer.compute_metrics = validate
        trainer.train()
    return max(epochs, key=lambda figures: figures["macro_f1"])


def _time_prediction(
    workload: Workload, tokenizer: Any, run: Callable[[Any], Any]
) -> dict[str, float]:
    def predict_all(examples: Sequence[Example]) -> None:
        rows = sorted((row["input_ids"] for row in _tokenise(tokenizer, examples)), key=len)
        for start in range(0, len(rows), BATCH_SIZE):
            run(tokenizer.pad({"input_ids": rows[start : start + BATCH_SIZE]}, return_tensors="pt"))

    examples = workload.examples()
    predict_all(examples[:BATCH_SIZE])
    started = time.perf_counter()
    predict_all(examples)
    return {"rows_a_second": len(examples) / (time.perf_counter() - started)}


def predict(workload: Workload) -> dict[str, float]:
    tokenizer, model = _load(workload)
    with torch.inference_mode():
        return _time_prediction(workload, tokenizer, lambda batch: model(**batch))


def predict_onnx(workload: Workload) -> dict[str, float]:
    import onnxruntime

    tokenizer, model = _load(workload)
    names = ["input_ids", "attention_mask"]
    sample = tokenizer(["A short text", "A text that is longer"], padding=True, return_tensors="pt")
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = workload.threads
    with tempfile.TemporaryDirectory() as folder:
        axes = {name: {0: "rows", 1: "tokens"} for name in names}
        path = f"{folder}/model.onnx"
        torch.onnx.export(
            model,
            tuple(sample[name] for name in names),
            path,
            input_names=names,
            dynamic_axes=axes,
            dynamo=False,
        )
        session = onnxruntime.InferenceSession(path, options)
    return _time_prediction(
        workload,
        tokenizer,
        lambda batch: session.run(None, {name: np.asarray(batch[name]) for name in names}),
    )


if __name__ == "__main__":
    serve(
        {
            "train": train,
            "train_tuned": partial(train, **TUNED),
            "train_bfloat16": partial(train, bf16=True, **TUNED),
            "whole_run": whole_run,
            "predict": predict,
            "predict_onnx": predict_onnx,
        }
    )
