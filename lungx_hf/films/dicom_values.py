"""Numbers and lookup tables out of a DICOM header, as exports really write them."""

from typing import Any, NamedTuple

import numpy as np


def numbers(dataset: Any, keyword: str) -> list[float]:
    """An element's values; none at all if one is no finite number."""
    try:
        value = dataset.get(keyword)
        several = hasattr(value, "append")
        found = [float(str(each).replace(",", ".")) for each in (value if several else [value])]
    except (ValueError, TypeError, OverflowError):
        return []
    return found if np.isfinite(found).all() else []


def word(dataset: Any, keyword: str) -> str:
    return str(dataset.get(keyword) or "").strip().upper()


def as_stored(value: float, signed: bool) -> float:
    """A 16-bit value whose element may have been read as US where it is SS."""
    return value - 2**16 if signed and 2**15 <= value < 2**16 else value


class LookupTable(NamedTuple):
    """PS3.3 C.11.1.1 and C.11.2.1.1. Inputs beyond either end get the entry at that end."""

    entries: np.ndarray
    first_input: int
    bits: int

    @classmethod
    def read(cls, item: Any, signed_input: bool, little_endian: bool) -> "LookupTable | None":
        descriptor, data = numbers(item, "LUTDescriptor"), item.get("LUTData")
        if len(descriptor) != 3 or not data:
            return None
        count, bits = int(descriptor[0]) % 2**16 or 2**16, int(descriptor[2])
        if isinstance(data, bytes):
            entries = np.frombuffer(data, "<u2" if little_endian else ">u2", len(data) // 2)
        else:
            entries = np.array(data, ndmin=1).astype(np.uint16)
        if bits <= 8 and len(entries) < count:  # Entries of 8 bits come one or two to a word.
            entries = entries.astype("<u2").view(np.uint8)
        if len(entries) < count:
            return None
        first_input = descriptor[1] % 2**16
        negative = signed_input or descriptor[1] < 0 < first_input + count - 2**16
        return cls(entries[:count].astype(float), int(as_stored(first_input, negative)), bits)

    def map(self, values: np.ndarray) -> np.ndarray:
        places = np.clip(np.rint(values) - self.first_input, 0, len(self.entries) - 1)
        return self.entries[places.astype(np.intp)]

    @property
    def distinguished(self) -> tuple[float, float]:
        """The inputs between the table's flat ends."""
        changes = np.flatnonzero(np.diff(self.entries)) + self.first_input
        return (changes[0] - 0.5, changes[-1] + 1.5) if len(changes) else (np.inf, -np.inf)
