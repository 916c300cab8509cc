"""The flags of `figlang train`."""

import argparse

from keras_figlang.cli.arguments import add_data_dir, add_label_map, path, whole_number
from keras_figlang.cli.data_flags import add_file_flags, add_label_flags
from keras_figlang.data.tasks.built_in import TASKS
from keras_figlang.neural.specs.architecture import ARCHITECTURES
from keras_figlang.recipes.named import NAMES
from keras_figlang.runs.execution import PRECISIONS, STRATEGIES, Execution
from keras_figlang.workflows.seeds import MAX_SEEDS

_RECIPE_FLAGS = {
    "arch": ("NAME", f"the architecture: {', '.join(ARCHITECTURES)}"),
    "encoder": ("NAME", "a Hugging Face name, KerasHub preset, TensorFlow Hub handle, or folder"),
    "turns": ("N", "how many of the newest context turns to read, or all; 0 is response only"),
    "train_layers": ("N", "how many of the top layers to train, or all"),
    "epochs": ("N", "passes over the training rows; the best is kept"),
    "batch_size": ("N", "rows in each update, over all devices"),
    "learning_rate": ("RATE", "the encoder's peak learning rate"),
    "weight_decay": ("SHARE", "decoupled weight decay, as in AdamW, such as 0.01"),
    "layer_decay": ("SHARE", "each layer's learning rate, as a share of the one above it"),
    "max_length": ("N", "tokens in each encoder input"),
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--data",
        action="append",
        metavar="FILE",
        help="your posts: CSV, TSV, JSON Lines, JSON, Parquet or xlsx; may be repeated",
    )
    parser.add_argument("--dev", metavar="FILE", help="your validation rows (default: a tenth)")
    parser.add_argument("--task", help=f"in place of --data: {', '.join(TASKS)}")
    parser.add_argument("--recipe", help=f"{', '.join(NAMES)}, or a JSON file")
    parser.add_argument(
        "--teacher",
        type=path,
        metavar="RUN",
        help="the run that --recipe fast or small learns from",
    )
    parser.add_argument(
        "--from",
        dest="start_from",
        type=path,
        metavar="RUN",
        help="start from this fine-tuned run, or hf://owner/name",
    )
    add_label_map(parser)
    parser.add_argument(
        "--unlabelled", metavar="FILE", help="more posts, for a student or for pseudo-labels"
    )
    parser.add_argument(
        "--out", type=path, metavar="DIR", help="the run folder (default: saved_models/TASK-ARCH)"
    )
    parser.add_argument(
        "--limit", type=whole_number(1), metavar="N", help="use a stratified sample of N rows"
    )
    parser.add_argument(
        "--seed",
        type=whole_number(0),
        metavar="N",
        help="for the sample, split, order and new weights (default: 0)",
    )
    parser.add_argument(
        "--seeds",
        type=whole_number(2, MAX_SEEDS),
        metavar="N",
        help="train with N seeds, and print the scores' mean and spread",
    )
    add_data_dir(parser)
    parser.add_argument("--dry-run", action="store_true", help="print the plan and stop")
    parser.add_argument(
        "--no-calibration", action="store_true", help="leave the probabilities as trained"
    )
    add_file_flags(parser)
    add_label_flags(parser)
    overrides = parser.add_argument_group("in place of the recipe's settings")
    for field, (metavar, description) in _RECIPE_FLAGS.items():
        parse = str if field == "encoder" else str.casefold
        overrides.add_argument(
            f"--{field.replace('_', '-')}", type=parse, metavar=metavar, help=description
        )
    overrides.add_argument(
        "--folds",
        type=whole_number(1, 100),
        metavar="N",
        help="train N models on folds of the rows and average them; 1 trains one",
    )
    add_execution_flags(parser)


def add_execution_flags(parser: argparse.ArgumentParser) -> None:
    devices = parser.add_argument_group("how to run (these may change when a run resumes)")
    devices.add_argument(
        "--strategy", type=str.casefold, choices=STRATEGIES, default=Execution.strategy
    )
    devices.add_argument(
        "--precision",
        type=str.casefold,
        choices=PRECISIONS,
        default=Execution.precision,
        help="auto trains in bfloat16 where the hardware has it",
    )
    devices.add_argument(
        "--accumulate",
        type=whole_number(1, 4096),
        default=Execution.accumulate,
        metavar="N",
        help="take each batch in N parts, to save memory",
    )
    devices.add_argument(
        "--checkpoint-seconds",
        type=whole_number(0),
        default=Execution.checkpoint_seconds,
        metavar="N",
        help="time between checkpoints (default: %(default)s)",
    )


def execution_flags(options: argparse.Namespace) -> list[str]:
    """Those that are not at their defaults, to pass on."""
    return [
        f"--{name.replace('_', '-')}={getattr(options, name)}"
        for name in ("strategy", "precision", "accumulate", "checkpoint_seconds")
        if getattr(options, name) != getattr(Execution, name)
    ]
