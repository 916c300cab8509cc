"""An LSTM that is quick on a CPU."""

from typing import Any

import tensorflow as tf
from keras import layers, ops
from keras.src import backend

from keras_figlang.neural.encoders.base import serializable
from keras_figlang.neural.specs.settings import Tensor


@serializable
class LSTM(layers.LSTM):
    """Projects all the tokens in one product, where Keras's makes a small one at each step."""

    def inner_loop(
        self, sequences: Tensor, initial_state: Any, mask: Tensor, training: bool = False
    ) -> Any:
        cell = self.cell
        has_cudnn = self.use_cudnn and tf.config.get_visible_devices("GPU")
        if has_cudnn or cell.dropout or cell.recurrent_dropout or not cell.use_bias:
            return super().inner_loop(sequences, initial_state, mask, training)
        rows, tokens, width = ops.shape(sequences)
        projected = ops.matmul(ops.reshape(sequences, (-1, width)), cell.kernel) + cell.bias

        def step(inputs: Tensor, states: list[Tensor]) -> tuple[Tensor, list[Tensor]]:
            gates = ops.split(inputs + ops.matmul(states[0], cell.recurrent_kernel), 4, axis=1)
            carry, output_gate = cell._compute_carry_and_output_fused(gates, states[1])
            hidden = output_gate * cell.activation(carry)
            return hidden, [hidden, carry]

        return backend.rnn(
            step,
            ops.reshape(projected, (rows, tokens, 4 * cell.units)),
            initial_state,
            go_backwards=self.go_backwards,
            mask=mask,
            zero_output_for_mask=self.zero_output_for_mask,
            return_all_outputs=self.return_sequences,
        )
