"""The size that a JPEG, JPEG-LS or JPEG 2000 stream claims. Its decoder believes no other."""

import math
import struct

from ..errors import UnreadableFilm
from .containers import J2K
from .limits import Allowance

_FRAME_MARKERS = {*range(0xC0, 0xD0), 0xF7} - {0xC4, 0xC8, 0xCC}
_J2K_TILE_BYTES = 16_000  # OpenJPEG's bookkeeping for each tile of each component.


def check_stream(stream: bytes, height: int, width: int, allowance: Allowance) -> None:
    """Refuse a stream that is larger than the picture that its container announced."""
    if stream.startswith(b"\xff\xd8"):
        rows, columns, components = _jpeg_shape(stream)
    else:
        rows, columns, components, tiles = _jpeg_2000_shape(stream)
        allowance.claim(tiles * components * _J2K_TILE_BYTES)
    if rows > height or columns > width or components > 4:
        raise UnreadableFilm(
            f"the file is damaged: its header says {width} x {height} pixels, and its "
            f"compressed data {columns} x {rows} x {components}"
        )


def _jpeg_shape(stream: bytes) -> tuple[int, int, int]:
    place = 2
    while True:
        place = stream.index(b"\xff", place) + 1
        if stream[place] in _FRAME_MARKERS:
            return struct.unpack_from(">HHB", stream, place + 4)
        if 0xC0 <= stream[place] < 0xFF and not 0xD0 <= stream[place] <= 0xD9:
            place += 1 + struct.unpack_from(">H", stream, place + 1)[0]


def _jpeg_2000_shape(stream: bytes) -> tuple[int, int, int, int]:
    right, bottom, left, top, tile_width, tile_height, _, _, components = struct.unpack_from(
        ">8IH", stream, stream.index(J2K) + 8
    )
    tiles = math.ceil((right - left) / tile_width) * math.ceil((bottom - top) / tile_height)
    return bottom - top, right - left, components, tiles
