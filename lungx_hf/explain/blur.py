"""The 3 x 3 binomial blur of augmentation and of the evidence map."""

from typing import Any


def blur(padded: Any) -> Any:
    """Of an array or tensor whose last two axes have one extra cell on each side."""
    rows = padded[..., :-2, :] + 2 * padded[..., 1:-1, :] + padded[..., 2:, :]
    return (rows[..., :-2] + 2 * rows[..., 1:-1] + rows[..., 2:]) / 16
