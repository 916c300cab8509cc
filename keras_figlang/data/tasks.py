"""The built-in tasks."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from keras_figlang.data.conversations import read_conversations
from keras_figlang.data.downloads import PublishedFile
from keras_figlang.data.examples import Example
from keras_figlang.data.targets import Classes
from keras_figlang.errors import InputError


@dataclass(frozen=True)
class Task:
    """A target, and the files that hold its examples, by split."""

    name: str
    target: Classes
    files: Mapping[str, PublishedFile | Path]
    # The paper's test macro-F1 with roberta-large, by architecture.
    paper_scores: Mapping[str, float] = field(default_factory=dict)
    caveat: str | None = None

    def read(self, split: str, data_dir: Path | None = None) -> list[Example]:
        if split not in self.files:
            raise InputError(f"The {self.name} task has no {split} set. Use test or validation.")
        source = self.files[split]
        if isinstance(source, Path):
            return read_conversations(source, target=self.target)
        path = source.locate(data_dir)
        examples = read_conversations(path, target=self.target)
        source.warn_if_altered(path)
        return examples


_SARCASM = Classes(names=("NOT_SARCASM", "SARCASM"))
_FIGLANG = (
    "https://raw.githubusercontent.com/EducationalTestingService/sarcasm/"
    "a3cf26d81909cc4801b2fd77faf3287ec9e7372d"
)
_DEMO = Path(__file__).parent / "demo"


def _figlang_files(platform: str, *, train: str, test: str) -> dict[str, PublishedFile]:
    stem = f"{_FIGLANG}/{platform}/sarcasm_detection_shared_task_{platform}"
    return {
        "train": PublishedFile("figlang2020", f"{stem}_training.jsonl", train),
        "test": PublishedFile("figlang2020", f"{stem}_testing.jsonl", test),
    }


TASKS = {
    task.name: task
    for task in (
        Task(
            "reddit",
            _SARCASM,
            _figlang_files(
                "reddit",
                train="aa69ff5a809e63b3336fa297dbfbd1d8f884c27dd68001b0633c128ad5f07059",
                test="401a451af95f89c402c48a83c66034c2c8931aade35a73b2907d03f0efbffb95",
            ),
            {
                "response-only": 0.6383,
                "single": 0.6749,
                "lstm": 0.6911,
                "siamese": 0.6786,
                "dual": 0.681,
            },
        ),
        Task(
            "twitter",
            _SARCASM,
            _figlang_files(
                "twitter",
                train="c5180db39589d4ff93fa5c07fa44888dab6694cddd50b08c938c71445156cecf",
                test="bed4954c4fc98810f6a1c22e5ac5a027c7d0df283d770d8113a64d5fe9fefae3",
            ),
            {
                "response-only": 0.675,
                "single": 0.7605,
                "lstm": 0.7722,
                "siamese": 0.7549,
                "dual": 0.7588,
            },
        ),
        Task(
            "demo",
            _SARCASM,
            {"train": _DEMO / "train.jsonl", "test": _DEMO / "test.jsonl"},
            caveat="The demo data is model-written and model-labelled. It is not a benchmark.",
        ),
    )
}


def find_task(name: str) -> Task:
    if name.casefold() not in TASKS:
        raise InputError(f"Unknown task {name!r}. Choose from {', '.join(TASKS)}.")
    return TASKS[name.casefold()]
