"""Errors whose message is all that a user needs to see."""


class InputError(Exception):
    """A mistake in a command, file or setting. The message says how to put it right."""


class TrainingError(Exception):
    """Training cannot go on, though its input was sound."""
