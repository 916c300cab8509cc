"""The devices that train, through `tf.distribute`."""

import functools
import logging
import os
import signal
import threading
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

import keras
import numpy as np
import tensorflow as tf

from keras_figlang.errors import InputError
from keras_figlang.neural.runtime.startup import start_tensorflow
from keras_figlang.runs.execution import Execution

log = logging.getLogger(__name__)

_CPU_INFO = Path("/proc/cpuinfo")


@dataclass(frozen=True)
class Devices:
    description: str
    strategy: tf.distribute.Strategy
    precision: str = "float32"
    # XLA compiles a step for each shape, so every batch is padded to one shape.
    compiled: bool = False
    is_chief: bool = True
    multi_worker: bool = False

    @property
    def replicas(self) -> int:
        return self.strategy.num_replicas_in_sync

    @contextmanager
    def building(self) -> Iterator[None]:
        """The scope in which to make models and optimizers."""
        with computing_in(self.precision), self.strategy.scope():
            yield

    def from_chief(self, number: int) -> int:
        """The chief's `number`, on every worker."""
        if not self.multi_worker:
            return number
        return int(self._chiefs(tf.constant(number, tf.int64)))

    def array_from_chief(self, array: np.ndarray) -> np.ndarray:
        """The chief's `array`, on every worker. Theirs must have its shape and type."""
        return self._chiefs(tf.constant(array)).numpy() if array.size else array

    def require_agreement(self, description: str) -> None:
        """Stop a worker whose `description` of the training is not the chief's."""
        checksum = zlib.crc32(description.encode())
        if self.from_chief(checksum) != checksum:
            raise InputError("This worker's flags, data or encoder differ from the chief's.")

    def copy_from_chief(self, variables: Sequence[tf.Variable]) -> None:
        """Give every worker the values that the chief alone can read from the run."""
        for variable in variables if self.multi_worker else ():
            value = tf.convert_to_tensor(variable)
            carrier = value if value.dtype.is_floating else tf.cast(value, tf.int64)
            variable.assign(tf.cast(self._chiefs(carrier), value.dtype))

    def _chiefs(self, value: tf.Tensor) -> tf.Tensor:
        shares = self.strategy.experimental_distribute_values_from_function(
            lambda replica: value if replica.replica_id_in_sync_group == 0 else tf.zeros_like(value)
        )
        return self.strategy.reduce("SUM", shares, axis=None)


@contextmanager
def computing_in(precision: str) -> Iterator[None]:
    """The precision of the layers that are made meanwhile."""
    previous = keras.config.dtype_policy()
    keras.config.set_dtype_policy(precision)
    try:
        yield
    finally:
        keras.config.set_dtype_policy(previous)


@functools.cache
def open_devices(execution: Execution) -> Devices:
    """Call before any other TensorFlow operation. `auto` never looks at the network."""
    start_tensorflow()
    devices = _open(execution)
    if execution.precision == "auto" and (devices.compiled or _has_bfloat16()):
        description = f"{devices.description}, in bfloat16"
        return replace(devices, description=description, precision="mixed_bfloat16")
    return devices


def _open(execution: Execution) -> Devices:
    if execution.strategy == "cpu":
        _hide_gpus()
        return Devices("CPU", tf.distribute.get_strategy())
    gpus = tf.config.get_visible_devices("GPU")
    if execution.multi_worker:
        strategy = _join_cluster()
        description = f"{strategy.num_replicas_in_sync} replicas on several workers"
        return Devices(description, strategy, is_chief=execution.is_chief, multi_worker=True)
    if execution.strategy == "tpu" or (
        execution.strategy == "auto" and tf.config.list_physical_devices("TPU")
    ):
        return _open_tpu()
    if execution.strategy == "mirrored" or len(gpus) > 1:
        kind = "GPU" if gpus else "CPU"
        names = [device.name for device in tf.config.list_logical_devices(kind)]
        description = f"{len(names)} {_model_of(gpus)}, mirrored"
        return Devices(description, tf.distribute.MirroredStrategy(names))
    return Devices(_model_of(gpus), tf.distribute.get_strategy())


def _hide_gpus() -> None:
    try:
        tf.config.set_visible_devices([], "GPU")
    except RuntimeError as error:
        raise InputError(
            "This process has already used TensorFlow with a GPU, which can no longer be hidden. "
            "Use the strategy cpu in a new process, or leave the strategy as auto."
        ) from error


def _model_of(gpus: Sequence[tf.config.PhysicalDevice]) -> str:
    details = map(tf.config.experimental.get_device_details, gpus)
    return " and ".join(sorted({gpu.get("device_name", "GPU") for gpu in details})) or "CPU"


def _join_cluster() -> tf.distribute.Strategy:
    log.info("Waiting for the other workers in TF_CONFIG.")
    handler = signal.getsignal(signal.SIGTERM)
    strategy = tf.distribute.MultiWorkerMirroredStrategy()
    # The strategy puts in a handler of its own, which would only take note of the signal.
    if threading.current_thread() is threading.main_thread():
        signal.signal(signal.SIGTERM, handler)
    return strategy


def _open_tpu() -> Devices:
    """Only this machine's own: no other kind has been tried, and `auto` must not search for one."""
    try:
        resolver = tf.distribute.cluster_resolver.TPUClusterResolver(tpu="local")
        tf.config.experimental_connect_to_cluster(resolver)
        tf.tpu.experimental.initialize_tpu_system(resolver)
    except (ValueError, RuntimeError, tf.errors.OpError) as error:
        raise InputError(
            "Cannot start a TPU here. Run on a TPU VM, or choose another --strategy."
        ) from error
    strategy = tf.distribute.TPUStrategy(resolver)
    return Devices(f"{strategy.num_replicas_in_sync} TPU cores", strategy, compiled=True)


def _has_bfloat16() -> bool:
    if gpus := tf.config.get_visible_devices("GPU"):
        details = map(tf.config.experimental.get_device_details, gpus)
        return all(gpu.get("compute_capability", (0, 0))[0] >= 8 for gpu in details)
    # TensorFlow reaches these instructions through oneDNN, which it turns on for such a CPU.
    with_onednn = os.environ.get("TF_ENABLE_ONEDNN_OPTS", "").lower() not in ("0", "false")
    return with_onednn and _CPU_INFO.exists() and "avx512_bf16" in _CPU_INFO.read_text()
