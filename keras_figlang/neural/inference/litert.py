"""Converting networks to LiteRT, with their projections and word tables in int8.

The result reads rows of one length, without padding. LiteRT quantises each token's activations as
it goes, so no row depends on another. A few channels of a RoBERTa are huge, and would leave the
others no precision, so each channel is first centred and smoothed (Xiao et al. 2023).

TensorFlow's converter takes 16 times the memory of the weights that it is shown. So the large ones
are traced as inputs, and put into the file afterwards.
"""

import json
from collections.abc import Callable, Mapping, Sequence
from functools import partial

import keras
import numpy as np
import tensorflow as tf
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.tools import flatbuffer_utils
from tensorflow.lite.python.convert_phase import ConverterError

from keras_figlang.data.examples import Example
from keras_figlang.data.targets import Target
from keras_figlang.neural.encoders.base import Projection
from keras_figlang.neural.encoders.transformer import TransformerLayer
from keras_figlang.neural.inference.ensembles import SharedTrunkEnsemble, load_ensembles
from keras_figlang.neural.inference.results import Results
from keras_figlang.neural.runtime.startup import quietly, release_memory
from keras_figlang.neural.specs.records import Members
from keras_figlang.neural.text.batches import model_inputs
from keras_figlang.runs.predictor import Predictor

Tensors = dict[str, tf.Tensor]
# For each projection by its number, its inputs' mean and standard deviation [2, channels].
Statistics = Mapping[str, np.ndarray]
# That of FULLY_CONNECTED, from which float inputs may meet int8 weights with a scale for each unit.
_HYBRID_VERSION = 12
# A flatbuffer's limit, less room for the graph.
_MOST_BYTES = 2**31 - 2**25


class NotConvertible(Exception):
    """Its message is the cause."""


def convert_members(
    members: Members, targets: Sequence[Target], sample: Sequence[Example] | Statistics
) -> tuple[bytearray, Statistics]:
    """An ensemble in int8, with each member's outputs under its name, and the statistics."""
    (ensemble,) = load_ensembles(members, targets, training=None)
    conversion, names = Conversion(ensemble), [member.name for _, member in members]
    statistics = sample if isinstance(sample, Mapping) else conversion.statistics(sample)

    def outputs(inputs: Tensors) -> Tensors:
        return dict(zip(names, ensemble.member_outputs(inputs), strict=True))

    return conversion.flatbuffer(outputs, statistics), statistics


def export_litert(
    members: Members, predictor: Predictor, statistics: Statistics | None
) -> bytearray:
    """From one row's tokens to calibrated probabilities, or a score. `members` are one ensemble."""
    (ensemble,) = load_ensembles(members, [predictor.target], training=None)
    results = Results.of(predictor)
    about = {
        "labels": getattr(predictor.target, "names", ()),
        "thresholds": results.thresholds,
        "text": ensemble.text.model_dump(),
    }
    return Conversion(ensemble).flatbuffer(
        lambda inputs: results.numbers(ensemble.outputs(inputs)), statistics, json.dumps(about)
    )


class Conversion:
    """It takes over the ensemble's layers, which then serve for nothing else."""

    def __init__(self, ensemble: SharedTrunkEnsemble) -> None:
        self._ensemble = ensemble
        layers: dict[int, keras.Layer] = {}
        for _, network in ensemble.members:
            network.avoid_cudnn()
            layers |= {id(layer): layer for layer in network.whole._flatten_layers()}
        # Picking out positions is wasted where they are all wanted.
        wasted = ("tokens", "response") if ensemble.text.turns == 0 else ("tokens",)
        for layer in layers.values():
            if isinstance(layer, TransformerLayer) and layer.positions in wasted:
                layer.positions = "all"
        projections = (layer for layer in layers.values() if isinstance(layer, Projection))
        self._projections: dict[str, keras.Layer] = {str(n): x for n, x in enumerate(projections)}
        self._tables = [
            layer
            for layer in layers.values()
            if type(layer) is keras.layers.Embedding and layer.name == "tokens"
        ]
        self._is_recurrent = any(isinstance(layer, keras.layers.RNN) for layer in layers.values())

    def _inputs(self, rows: int | None) -> dict[str, tf.TensorSpec]:
        names = (f"{view}_{part}" for view in self._ensemble.views for part in ("tokens", "roles"))
        return {name: tf.TensorSpec([rows, None], tf.int32, name) for name in names}

    def statistics(self, examples: Sequence[Example]) -> dict[str, np.ndarray]:
        @tf.function(input_signature=[self._inputs(rows=1)], autograph=False)
        def moments(inputs: Tensors) -> Tensors:
            seen: dict[str, list[tf.Tensor]] = {name: [] for name in self._projections}

            def watched(name: str, states: tf.Tensor) -> tf.Tensor:
                seen[name].append(tf.reshape(states, [-1, states.shape[-1]]))
                return Projection.call(self._projections[name], states)

            for name, layer in self._projections.items():
                layer.call = partial(watched, name)
            self._ensemble.logits(inputs)
            joined = {name: tf.concat(states, 0) for name, states in seen.items() if states}
            return {name: tf.reduce_mean(tf.stack([x, x * x]), 1) for name, x in joined.items()}

        rows = [moments(model_inputs([row])) for row in self._ensemble.preprocessor.rows(examples)]
        means = {name: np.mean([row[name] for row in rows], 0) for name in rows[0]}
        return {
            name: np.stack([mean, np.sqrt((square - mean**2).clip(0))])
            for name, (mean, square) in means.items()
        }

    def flatbuffer(
        self,
        outputs: Callable[[Tensors], Tensors],
        statistics: Statistics | None,
        metadata: str | None = None,
    ) -> bytearray:
        """`outputs` runs the ensemble. Without `statistics`, all stays in float32."""
        weights = _Weights()
        for name, layer in self._projections.items():
            layer.call = weights.projection(layer, (statistics or {}).get(name))
        for table in self._tables:
            table.call = weights.table(table, in_int8=statistics is not None)

        if weights.bytes > _MOST_BYTES:
            raise NotConvertible("its weights pass the 2 GB that a LiteRT file holds")

        def traced(inputs: Tensors, given: Tensors) -> Tensors:
            weights.traced = given
            return outputs(inputs)

        # A recurrent layer converts only for a fixed number of rows.
        inputs = self._inputs(rows=1 if self._is_recurrent else None)
        graph = tf.function(traced, autograph=False).get_concrete_function(inputs, weights.specs)
        try:
            with quietly():
                content = tf.lite.TFLiteConverter.from_concrete_functions([graph]).convert()
        except ConverterError as error:
            raise NotConvertible("LiteRT lacks an operation that it uses") from error
        model = flatbuffer_utils.convert_bytearray_to_object(content)
        release_memory()
        weights.put_into(model)
        _add_signature(model, sorted(graph.structured_outputs))
        if metadata:
            buffer = _add_buffer(model, np.frombuffer(metadata.encode(), np.uint8))
            model.metadata.append(schema.MetadataT(name="keras_figlang", buffer=buffer))
        return flatbuffer_utils.convert_object_to_bytearray(model)


class _Weights:
    """The large ones. Each method gives what a layer is to compute in place of its `call`."""

    def __init__(self) -> None:
        self.specs: dict[str, tf.TensorSpec] = {}
        self.traced: Tensors = {}
        self._arrays: dict[str, tuple[np.ndarray, np.ndarray | None]] = {}

    @property
    def bytes(self) -> int:
        return sum(array.nbytes for array, _ in self._arrays.values())

    def projection(self, layer: Projection, statistics: np.ndarray | None) -> Callable:
        kernel = layer.kernel.numpy()
        bias = np.zeros(layer.units, np.float32) if layer.bias is None else layer.bias.numpy()
        if statistics is None:
            name = self._add(kernel.T)
            return lambda inputs: tf.matmul(inputs, self.traced[name], transpose_b=True) + bias
        mean, deviation = statistics
        # It shares a channel's size out equally between the activations and the weights.
        smoothing = np.sqrt(deviation.clip(1e-3) / np.sqrt((kernel**2).mean(1)).clip(1e-4))
        name, shift = self._add(*_in_int8(kernel.T * smoothing)), bias + mean @ kernel

        def project(inputs: tf.Tensor) -> tf.Tensor:
            smoothed = (inputs - mean) * (1 / smoothing)
            return tf.matmul(smoothed, self.traced[name], transpose_b=True) + shift

        return project

    def table(self, layer: keras.layers.Embedding, *, in_int8: bool) -> Callable:
        words = layer.embeddings.numpy()
        words, scales = _in_int8(words) if in_int8 else (words, np.ones(len(words), np.float32))
        name = self._add(words)

        def look_up(ids: tf.Tensor) -> tf.Tensor:
            vectors = tf.cast(tf.gather(self.traced[name], ids), tf.float32)
            return vectors * tf.gather(scales[:, None], ids)

        return look_up

    def put_into(self, model: schema.ModelT) -> None:
        graph = model.subgraphs[0]
        numbers = {graph.tensors[number].name.decode(): number for number in graph.inputs}
        graph.inputs = [number for name, number in numbers.items() if name not in self._arrays]
        for name, (array, scales) in self._arrays.items():
            tensor = graph.tensors[numbers[name]]
            tensor.buffer = _add_buffer(model, array)
            if scales is not None:
                tensor.type = schema.TensorType.INT8
                tensor.quantization = schema.QuantizationParametersT(
                    scale=scales, zeroPoint=np.zeros(len(scales), np.int64)
                )
        for operator in graph.operators:
            code = model.operatorCodes[operator.opcodeIndex]
            if code.builtinCode == schema.BuiltinOperator.FULLY_CONNECTED:
                code.version = max(code.version, _HYBRID_VERSION)
                operator.builtinOptions.asymmetricQuantizeInputs = True

    def _add(self, array: np.ndarray, scales: np.ndarray | None = None) -> str:
        name = f"weights_{len(self.specs)}"
        self.specs[name] = tf.TensorSpec(
            array.shape, array.dtype if scales is None else tf.float32, name
        )
        self._arrays[name] = array, scales
        return name


def _in_int8(matrix: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """With a scale for each row."""
    scales = np.maximum(matrix.max(1), -matrix.min(1)).clip(1e-12) / 127
    scaled = matrix / scales[:, None]
    return np.rint(scaled, out=scaled).astype(np.int8, order="C"), scales


def _add_buffer(model: schema.ModelT, array: np.ndarray) -> int:
    model.buffers.append(schema.BufferT(data=np.ascontiguousarray(array).view(np.uint8).ravel()))
    return len(model.buffers) - 1


def _add_signature(model: schema.ModelT, outputs: Sequence[str]) -> None:
    graph = model.subgraphs[0]
    signature = schema.SignatureDefT(
        inputs=[schema.TensorMapT(graph.tensors[number].name, number) for number in graph.inputs],
        outputs=[schema.TensorMapT(*each) for each in zip(outputs, graph.outputs, strict=True)],
        signatureKey="serving_default",
    )
    model.signatureDefs = [signature]
