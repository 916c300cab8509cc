"""A run's own weights in transformers, ONNX Runtime and OpenVINO, at each of their settings.

Each runs a stream of batches on every core, which is faster than all cores on one batch.
"""

import sys
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
import torch
import transformers

from keras_figlang.neural.pretrained.family import FAMILIES
from keras_figlang.neural.specs.records import NetworkRecord
from keras_figlang.neural.text.batches import pad

# OpenVINO's converter and NNCF report on their users, unless this import fails.
sys.modules["openvino_telemetry"] = None

ENCODER = "FacebookAI/roberta-base"
INPUTS = ("ids", "roles")
# Ids and roles, each [rows, tokens].
Batch = dict[str, np.ndarray]
Runtime = Callable[[Sequence[Batch]], list[np.ndarray]]


class Classifier(torch.nn.Module):
    """The architecture `single` on RoBERTa, pooled over the response."""

    def __init__(self, network: NetworkRecord) -> None:
        super().__init__()
        config = network.settings.encoder
        self.encoder = transformers.AutoModel.from_pretrained(
            ENCODER, num_hidden_layers=config.layers, add_pooling_layer=False
        )
        self.head = torch.nn.Linear(config.width, network.settings.outputs)
        with np.load(network.folder / "weights.npz") as arrays, torch.no_grad():
            for path, array in arrays.items():
                layer, *module, parameter = path.split("/")
                if layer == "head":
                    name = "head." + parameter.replace("kernel", "weight")
                elif "_layer_" in layer:
                    depth = int(layer.rpartition("_")[2])
                    name = "encoder." + FAMILIES.named("roberta").weight_name(
                        depth, *module, parameter
                    )
                else:
                    continue
                self.get_parameter(name).copy_(torch.from_numpy(array.T))
        self.eval()

    def forward(self, ids: torch.Tensor, roles: torch.Tensor) -> torch.Tensor:
        states = self.encoder(ids, attention_mask=(roles > 0).long()).last_hidden_state
        response = (roles == 2).unsqueeze(-1).to(states.dtype)
        return self.head((states * response).sum(1) / response.sum(1)).float().softmax(-1)


def tokenizer() -> Any:
    return transformers.AutoTokenizer.from_pretrained(ENCODER)


def batches(rows: Sequence[tuple[np.ndarray, np.ndarray]], size: int) -> list[Batch]:
    """Of rows that are in order of length. RoBERTa finds its positions from the padding id, 1."""
    groups = (zip(*rows[start : start + size], strict=True) for start in range(0, len(rows), size))
    return [
        {"ids": pad(ids, 1).astype(np.int64), "roles": pad(roles, 0).astype(np.int64)}
        for ids, roles in groups
    ]


def in_transformers(network: NetworkRecord, precision: str, threads: int, *_: Any) -> Runtime:
    model = Classifier(network).to(getattr(torch, precision))
    streams = ThreadPoolExecutor(threads, initializer=torch.set_num_threads, initargs=[1])

    @torch.inference_mode()
    def run(batch: Batch) -> np.ndarray:
        return model(*(torch.from_numpy(batch[name]) for name in INPUTS)).numpy()

    return lambda batches: list(streams.map(run, batches))


def _as_onnx(network: NetworkRecord, sample: Batch, folder: Path) -> Path:
    if not (path := folder / "float32.onnx").exists():
        torch.onnx.export(
            Classifier(network),
            tuple(torch.from_numpy(sample[name]) for name in INPUTS),
            str(path),
            input_names=list(INPUTS),
            dynamic_axes={name: {0: "rows", 1: "tokens"} for name in INPUTS},
            dynamo=False,
        )
    return path


def in_onnx_runtime(
    network: NetworkRecord, precision: str, threads: int, samples: list[Batch], folder: Path
) -> Runtime:
    import onnxruntime
    from onnxruntime import quantization
    from onnxruntime.quantization import matmul_nbits_quantizer as blockwise

    onnxruntime.disable_telemetry_events()
    exact, path = _as_onnx(network, samples[0], folder), folder / f"{precision}.onnx"
    if precision == "int8-dynamic" and not path.exists():
        quantization.quantize_dynamic(exact, path, ["MatMul"], per_channel=True)
    elif not path.exists():
        config = blockwise.DefaultWeightOnlyQuantConfig(128, True, accuracy_level=4, bits=8)
        quantizer = blockwise.MatMulNBitsQuantizer(str(exact), bits=8, algo_config=config)
        quantizer.process()
        quantizer.model.save_model_to_file(str(path))
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(path, options)
    streams = ThreadPoolExecutor(threads)
    return lambda batches: list(streams.map(lambda batch: session.run(None, batch)[0], batches))


def in_openvino(
    network: NetworkRecord, precision: str, threads: int, samples: list[Batch], folder: Path
) -> Runtime:
    import nncf
    import openvino

    if not (path := folder / f"{precision}.xml").exists():
        example = {name: torch.from_numpy(samples[0][name]) for name in INPUTS}
        model = openvino.convert_model(Classifier(network), example_input=example)
        if precision == "int8-dynamic":
            model = nncf.compress_weights(model)
        elif precision.startswith("int8-static"):
            # As a transformer, it is smoothed. The other form spares the worst activations.
            spared = [r".*layer\.\d+\.output\.dense.*MatMul"] * precision.endswith("partly")
            model = nncf.quantize(
                model,
                nncf.Dataset(samples),
                model_type=nncf.ModelType.TRANSFORMER,
                subset_size=len(samples),
                ignored_scope=nncf.IgnoredScope(patterns=spared),
            )
        openvino.save_model(model, path, compress_to_fp16=False)
    settings = {"INFERENCE_NUM_THREADS": threads, "NUM_STREAMS": str(threads)}
    if precision in ("float32", "int8-dynamic"):
        settings["INFERENCE_PRECISION_HINT"] = "f32"
    queue = openvino.AsyncInferQueue(openvino.Core().compile_model(path, "CPU", settings), threads)

    def run(batches: Sequence[Batch]) -> list[np.ndarray]:
        outputs = {}
        queue.set_callback(
            lambda done, n: outputs.update({n: done.get_output_tensor().data.copy()})
        )
        for number, batch in enumerate(batches):
            queue.start_async(batch, number)
        queue.wait_all()
        return [outputs[number] for number in range(len(batches))]

    return run


RUNTIMES = {
    "transformers": in_transformers,
    "ONNX Runtime": in_onnx_runtime,
    "OpenVINO": in_openvino,
}
