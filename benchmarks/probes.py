"""Compare ways of reading a thread, by ridge classifiers on frozen roberta-base states.

python -m benchmarks.probes

Only the training files are read. Cross-validation over a whole file is steadier than one set of
validation rows. Transfer is always from the other platform's file alone.
"""

from collections.abc import Sequence

import numpy as np
from sklearn.linear_model import Ridge
from sklearn.metrics import f1_score, roc_auc_score

from keras_figlang.data.examples import Example
from keras_figlang.data.splits import folds
from keras_figlang.data.tasks.built_in import TASKS
from keras_figlang.neural.recipes.fine_tune import FineTune
from keras_figlang.neural.runtime.startup import start_tensorflow
from keras_figlang.neural.specs.settings import RESPONSE
from keras_figlang.runs.execution import Execution

PLATFORMS = ("reddit", "twitter")
# Turns, and the limit in tokens.
READINGS = {"0": 128, "2": 128, "all": 256}
# Pooling, the readings that each row is trained and averaged over, and whether on both platforms.
PROBES = [
    *(("response", [turns], False) for turns in READINGS),
    ("response", ["2", "all"], False),
    ("response", ["2"], True),
    ("all tokens", ["2"], False),
    ("first token", ["2"], False),
]
PENALTY, FOLDS = 3000, 5


def pooled_states(rows: Sequence[Example]) -> dict[tuple[str, str], np.ndarray]:
    """Standardised features [rows, width], by pooling and reading."""
    start_tensorflow()
    from keras_figlang.neural.models.network import Network
    from keras_figlang.neural.models.trunk_states import TrunkStates
    from keras_figlang.neural.pretrained.checkpoint import Pretrained
    from keras_figlang.neural.runtime.devices import open_devices
    from keras_figlang.neural.text.preprocessing import Preprocessor

    recipe = FineTune(keep_depth=0.83, train_layers=0)
    pretrained = Pretrained(recipe.encoder)
    settings = recipe.network(pretrained.config, TASKS["reddit"].target)
    with open_devices(Execution()).building():
        network = Network(settings)
    network.load_pretrained(pretrained)
    states, features = TrunkStates(network.trunk, settings), {}
    for turns, length in READINGS.items():
        text = FineTune.model_validate({"turns": turns, "max_length": length}).text
        tokenised = Preprocessor(pretrained.vocabulary, text, settings.views).rows(rows)
        texts = [row["conversation"] for row in tokenised]
        states.fill(texts)
        pooled = []
        for tokens in texts:
            found = states([tokens])[0].astype(np.float32)
            pooled.append([found[tokens.roles == RESPONSE].mean(0), found.mean(0), found[0]])
        scaled = (np.array(pooled) - np.mean(pooled, 0)) / (np.std(pooled, 0) + 1e-6)
        for index, pooling in enumerate(("response", "all tokens", "first token")):
            features[pooling, turns] = scaled[:, index]
    return features


def margins(
    readings: Sequence[np.ndarray], signs: np.ndarray, train: np.ndarray, scored: np.ndarray
) -> np.ndarray:
    model = Ridge(PENALTY * len(readings))
    model.fit(np.vstack([each[train] for each in readings]), np.tile(signs[train], len(readings)))
    return np.mean([model.predict(each[scored]) for each in readings], axis=0)


def main() -> None:
    files = [TASKS[name].read("train", None) for name in PLATFORMS]
    rows = [row for file in files for row in file]
    platform = np.repeat([0, 1], list(map(len, files)))
    fold = np.concatenate([folds(file, FOLDS, seed=0) for file in files])
    signs = 2 * TASKS["reddit"].target.encode(rows)[:, 1] - 1
    features = pooled_states(rows)
    print("Pooling, turns, both; then macro-F1 and transfer AUC, on Reddit and on Twitter")
    for pooling, turns, both in PROBES:
        readings, scores = [features[pooling, each] for each in turns], []
        for own in (platform == 0, platform == 1):
            held_out = np.zeros(len(rows))
            for here in (fold == number for number in range(FOLDS)):
                held_out[own & here] = margins(readings, signs, (own | both) & ~here, own & here)
            scores.append(f1_score(signs[own] > 0, held_out[own] > 0, average="macro"))
            scores.append(roc_auc_score(signs[own], margins(readings, signs, ~own, own)))
        print(pooling, "+".join(turns), both, *(f"{100 * each:.1f}" for each in scores), sep="\t")


if __name__ == "__main__":
    main()
