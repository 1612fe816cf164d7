"""What one film may cost, judged from its headers before a decoder allocates anything."""

from threading import Lock
from typing import Self

from ..errors import RefusedFilm, UnreadableFilm

MAX_BYTES = 512 * 2**20
MAX_PIXELS = 100_000_000
MAX_MEMORY = 1_200_000_000
MIN_SIDE = 48
TOO_MANY_BYTES = f"the file is past the limit of {MAX_BYTES // 2**20} MB"
TOO_MANY_PIXELS = f"past the limit of {MAX_PIXELS // 10**6} megapixels"

_LARGE = 160_000_000  # Bytes; a 16-bit film of 3,500 pixels a side needs less.
_large_decode = Lock()


def check_extent(height: int, width: int, frames: int = 1) -> None:
    if frames > 1:
        raise RefusedFilm(f"it holds {frames} frames, and a chest film is one")
    if height * width > MAX_PIXELS:
        raise UnreadableFilm(f"{width} x {height} pixels is {TOO_MANY_PIXELS}")
    if min(height, width) < MIN_SIDE:
        raise RefusedFilm(f"{width} x {height} pixels is too small to be a chest film")


class Allowance:
    """The memory of one film's decoding. Of all threads, one at a time decodes a large film."""

    def __init__(self) -> None:
        self._has_turn = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._has_turn:
            _large_decode.release()

    def claim(self, size: int) -> None:
        """Refuse a step that needs too many bytes, and wait before one that needs many."""
        if size > MAX_MEMORY:
            raise UnreadableFilm(
                f"decoding it would take {size / 1e9:.1f} GB of memory, past the limit of "
                f"{MAX_MEMORY / 1e9:.1f} GB: export it smaller, or in grey"
            )
        if size > _LARGE and not self._has_turn:
            self._has_turn = _large_decode.acquire()

    def claim_picture(self, height: int, width: int, pixel_bytes: int, frames: int = 1) -> None:
        check_extent(height, width, frames)
        self.claim(height * width * pixel_bytes)
