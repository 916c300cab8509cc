"""The built-in tasks."""

from pathlib import Path
from typing import Any

from keras_figlang.data.tasks import haha
from keras_figlang.data.tasks.downloads import PublishedFile
from keras_figlang.data.tasks.general import GeneralTask
from keras_figlang.data.tasks.task import AllHumourTasks, HumourTask, SarcasmTask, Task
from keras_figlang.errors import InputError

_FIGLANG = (
    "https://raw.githubusercontent.com/EducationalTestingService/sarcasm/"
    "a3cf26d81909cc4801b2fd77faf3287ec9e7372d"
)
_HAHA = (
    "https://raw.githubusercontent.com/pln-fing-udelar/pln-inco-resources/"
    "6c12eb8505212730df7214e5e8e68dd1708a55e2/humor/haha2021"
)
_HAHA_FILES = {
    name.removesuffix("_gold"): PublishedFile("haha2021", f"{_HAHA}/haha_2021_{name}.csv", sha256)
    for name, sha256 in {
        "train": "991386d14480dec73505a53eb8199f9e14b026297bef6a97a181b3e9f5d94e64",
        "dev_gold": "0d57e0f012e425c280c50a228229ffa74bfb4026970e35ecb1fed2f242839a3a",
        "test_gold": "5231fe299e000386389685a1e8111d97b11970b98ea96c79e4bee5e40c8bb97a",
    }.items()
}
_DEMO = Path(__file__).parents[1] / "demo"
_SARCASM_PAPER_ROWS = ("response-only", "single", "lstm", "siamese", "dual")


def _figlang(platform: str, paper: list[float], *, train: str, test: str) -> Task:
    stem = f"{_FIGLANG}/{platform}/sarcasm_detection_shared_task_{platform}"
    return SarcasmTask(
        name=platform,
        credit="FigLang 2020 (Ghosh, Vajpayee and Muresan), labelled by the posts' own authors.",
        files={
            "train": PublishedFile("figlang2020", f"{stem}_training.jsonl", train),
            "test": PublishedFile("figlang2020", f"{stem}_testing.jsonl", test),
        },
        paper_scores={
            f"roberta-large {row}": score
            for row, score in zip(_SARCASM_PAPER_ROWS, paper, strict=True)
        },
    )


def _haha(name: str, column: str, metric: str, paper: float, **options: Any) -> Task:
    return HumourTask(
        name=f"haha-{name}",
        credit="HAHA 2021 (Chiruzzo et al.), labelled by their annotators.",
        column=column,
        target=haha.TARGETS[column],
        files=_HAHA_FILES,
        paper_scores={"the full system on BETO": paper},
        paper_metric=metric,
        **options,
    )


TASKS = {
    task.name: task
    for task in (
        _figlang(
            "reddit",
            [0.6383, 0.6749, 0.6911, 0.6786, 0.681],
            train="aa69ff5a809e63b3336fa297dbfbd1d8f884c27dd68001b0633c128ad5f07059",
            test="401a451af95f89c402c48a83c66034c2c8931aade35a73b2907d03f0efbffb95",
        ),
        _figlang(
            "twitter",
            [0.675, 0.7605, 0.7722, 0.7549, 0.7588],
            train="c5180db39589d4ff93fa5c07fa44888dab6694cddd50b08c938c71445156cecf",
            test="bed4954c4fc98810f6a1c22e5ac5a027c7d0df283d770d8113a64d5fe9fefae3",
        ),
        _haha("humor", "is_humor", "f1", 0.8645),
        _haha("rating", "humor_rating", "rmse", 0.6587, constant=2.04645),
        _haha("mechanism", "humor_mechanism", "macro_f1", 0.3396, has_unlabelled=True),
        _haha("target", "humor_target", "micro_f1", 0.4228, has_unlabelled=True),
        SarcasmTask(
            name="demo",
            files={"train": _DEMO / "train.jsonl", "test": _DEMO / "test.jsonl"},
            caveat="The demo data is model-written and model-labelled. It is not a benchmark.",
        ),
    )
}
TASKS["haha"] = AllHumourTasks(
    name="haha",
    target=TASKS["haha-humor"].target,
    files=_HAHA_FILES,
    credit=TASKS["haha-humor"].credit,
    heads={task.column: task for task in TASKS.values() if isinstance(task, HumourTask)},
)
TASKS["general"] = GeneralTask(
    name="general",
    corpora=("sarc", "multipico", "csc", "ghosh"),
    benchmarks=(TASKS["reddit"], TASKS["twitter"]),
    validation_share=0.02,
    credit="SARC (Khodak, Saunshi and Vodrahalli) and Ghosh and Veale's tweets, labelled by the "
    "posts' own authors; MultiPICo (Casola et al.) and CSC (Jang and Frassinelli), labelled by "
    "their annotators.",
)


def find_task(name: str) -> Task:
    if name.casefold() not in TASKS:
        raise InputError(f"Unknown task {name!r}. Choose from {', '.join(TASKS)}.")
    return TASKS[name.casefold()]
