"""Prediction with one network or many, tokenising each text and running each trunk once."""

from collections.abc import Sequence
from contextlib import nullcontext

import numpy as np
import tensorflow as tf

from keras_figlang.data.examples import Example
from keras_figlang.data.targets import Target
from keras_figlang.neural.models.heads import activate_heads
from keras_figlang.neural.models.network import Network
from keras_figlang.neural.models.storage import load_networks
from keras_figlang.neural.models.trunk_states import TrunkStates
from keras_figlang.neural.pretrained.vocabulary import Vocabulary, load_vocabulary
from keras_figlang.neural.runtime.devices import computing_in, open_devices
from keras_figlang.neural.runtime.startup import release_memory, start_tensorflow
from keras_figlang.neural.specs.records import Members, in_ensembles
from keras_figlang.neural.specs.settings import Tensor, TextSettings
from keras_figlang.neural.text.batches import INFERENCE_ROWS, model_inputs, tight_batches
from keras_figlang.neural.text.preprocessing import RAW_INPUTS, Preprocessor, raw_inputs
from keras_figlang.runs.execution import Execution
from keras_figlang.runs.predictor import Outputs
from keras_figlang.runs.progress import progress_bar

GRAPH_ROWS = 512


class SharedTrunkEnsemble:
    """Networks that read the same tokens through the same trunk. Gives their weighted sum."""

    def __init__(
        self,
        members: Sequence[tuple[float, Network]],
        vocabulary: Vocabulary,
        text: TextSettings,
        targets: Sequence[Target],
        *,
        cached: bool = False,
    ) -> None:
        self.members, self._targets = members, targets
        self._width = sum(target.outputs for target in targets)
        self.views = sorted({view for _, network in members for view in network.settings.views})
        self.vocabulary, self.text = vocabulary, text
        self.preprocessor = Preprocessor(vocabulary, text, self.views)
        first = members[0][1]
        self.trunk = first.trunk
        self._states = TrunkStates(first.trunk, first.settings) if cached and first.trunk else None
        integers = tf.TensorSpec([None, None], tf.int32)
        states = tf.TensorSpec([None, None, first.settings.state_width], tf.float16)
        signature = {
            f"{view}_{part}": spec
            for view in self.views
            for part, spec in {
                "tokens": states if self._states else integers,
                "roles": integers,
            }.items()
        }
        self._run = tf.function(self.outputs, input_signature=[signature], autograph=False)

    def predict(self, examples: Sequence[Example]) -> np.ndarray:
        rows = self.preprocessor.rows(examples)
        if self._states:
            self._states.fill(text for row in rows for text in row.values())
        outputs = np.empty((len(rows), self._width), np.float32)
        with progress_bar("Predicting", total=len(rows), delay=5) as bar:
            for numbers in tight_batches(rows):
                batch = [rows[number] for number in numbers]
                outputs[numbers] = self._run(model_inputs(batch, states=self._states))
                bar.update(len(numbers))
        return outputs

    def __call__(self, response: tf.Tensor, context: tf.Tensor) -> tf.Tensor:
        """From raw strings, for export. Batches of like length bound its memory and padding."""
        padded = self.preprocessor.padded(response, context)
        lengths = {view: tf.math.count_nonzero(padded[f"{view}_roles"], 1) for view in self.views}
        order = tf.argsort(tf.add_n(list(lengths.values())), stable=True)

        def add_batch(done: tf.Tensor) -> list[tf.Tensor]:
            numbers = order[tf.shape(done)[0] :][:INFERENCE_ROWS]
            longest = {view: tf.reduce_max(tf.gather(lengths[view], numbers)) for view in lengths}
            batch = {
                name: tf.gather(padded[name], numbers)[:, : longest[view]]
                for view in self.views
                for name in (f"{view}_tokens", f"{view}_roles")
            }
            return [tf.concat([done, self.outputs(batch)], 0)]

        (outputs,) = tf.while_loop(
            lambda done: tf.shape(done)[0] < tf.size(order),
            add_batch,
            [tf.zeros([0, self._width])],
            [tf.TensorShape([None, self._width])],
            parallel_iterations=1,
        )
        return tf.gather(outputs, tf.math.invert_permutation(order))

    def logits(self, inputs: dict[str, Tensor]) -> list[Tensor]:
        """Each member's. The inputs may be symbolic."""
        inputs = dict(inputs)
        for view in self.views:
            tokens, roles = inputs[f"{view}_tokens"], inputs[f"{view}_roles"]
            if self._states:
                inputs[f"{view}_tokens"] = tf.cast(tokens, tf.float32)
            elif self.trunk:
                inputs[f"{view}_tokens"] = self.trunk([tokens, roles])

        tops = (network.top for _, network in self.members)
        return [top({name: inputs[name] for name in top.input}, training=False) for top in tops]

    def member_outputs(self, inputs: dict[str, tf.Tensor]) -> list[tf.Tensor]:
        return [activate_heads(self._targets, logits) for logits in self.logits(inputs)]

    def outputs(self, inputs: dict[str, tf.Tensor]) -> tf.Tensor:
        members = zip(self.members, self.member_outputs(inputs), strict=True)
        return tf.add_n([weight * outputs for (weight, _), outputs in members])


def load_ensembles(
    members: Members,
    targets: Sequence[Target],
    training: Execution | None,
) -> list[SharedTrunkEnsemble]:
    """With `training`, they compute as it does, and so find its states in the cache."""
    release_memory()
    devices = open_devices(training) if training else None
    cached = bool(devices and not devices.compiled)
    ensembles = []
    for base in dict.fromkeys(member.base for _, member in members):
        on_base = [each for each in members if each[1].base == base]
        stored = [member for _, member in on_base]
        with computing_in(devices.precision) if devices and cached else nullcontext():
            networks = dict(zip(map(id, stored), load_networks(stored), strict=True))
        vocabulary = load_vocabulary(base)
        for group in in_ensembles(on_base):
            alike, text = [(weight, networks[id(each)]) for weight, each in group], group[0][1].text
            ensembles.append(SharedTrunkEnsemble(alike, vocabulary, text, targets, cached=cached))
    return ensembles


def graph_outputs(graphs: Sequence[tuple[float, tf.Module]]) -> Outputs:
    """The weighted sum of graphs that each go from raw strings to outputs."""

    # In one function, the cleaning that they have in common runs once.
    @tf.function(input_signature=RAW_INPUTS, autograph=False)
    def total(response: tf.Tensor, context: tf.Tensor) -> tf.Tensor:
        return tf.add_n([weight * graph(response, context) for weight, graph in graphs])

    def outputs(examples: Sequence[Example]) -> np.ndarray:
        start_tensorflow()
        starts = range(0, len(examples), GRAPH_ROWS)
        return np.vstack([total(*raw_inputs(examples[n : n + GRAPH_ROWS])) for n in starts])

    return outputs
