"""Errors whose message is all that a user needs to see."""


class InputError(Exception):
    """A mistake in a command, file or setting. The message says how to put it right.

    Example:
        >>> import keras_figlang
        >>> keras_figlang.load("nowhere")
        Traceback (most recent call last):
        keras_figlang.errors.InputError: nowhere is not a run folder: it has no run.json.
    """


class TrainingError(Exception):
    """Training cannot go on, though its input was sound: a NaN loss, or too little memory.

    Example:
        >>> try:  # doctest: +SKIP
        ...     keras_figlang.train("posts.csv")
        ... except TrainingError:
        ...     keras_figlang.train("posts.csv", accumulate=4)
    """
