"""Finding each film's lung mask, and laying it over the film as the model sees that."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

from ..errors import LungXError
from ..films.archive_paths import ArchivePath, open_file
from ..films.film import Orientation
from ..films.folders import walk

MASK_SIDE = 56


def find_masks(folder: str, films: Sequence[Path]) -> list[str | None]:
    """`folder` mirrors the data: a mask's folders are the last of its film's, and its name too."""
    root, by_stem = Path(folder).expanduser(), defaultdict(list)
    for mask in walk(root) if ArchivePath(root).is_dir() else ():
        by_stem[mask.stem].append((mask.relative_to(root).parent.parts, str(mask)))

    def find(film: Path) -> str | None:
        fitting = [
            (len(folders), mask)
            for folders, mask in by_stem.get(film.stem, []) + by_stem.get(film.name, [])
            if film.parent.parts[len(film.parent.parts) - len(folders) :] == folders
        ]
        return max(fitting)[1] if fitting else None

    if not any(masks := [find(film) for film in films]):
        raise LungXError(
            f"{folder} holds no mask for any film: expected the films' own folders and names, "
            f"such as {Path(*films[0].with_suffix('.png').parts[-2:])}"
        )
    return masks


def read_mask(path: str, orientation: Orientation, region: Sequence[float]) -> np.ndarray:
    """The lungs' share of each cell over `region`, out of 255. A mask covers its whole film."""
    try:
        with open_file(Path(path))[0] as file, Image.open(file) as image:
            levels = np.asarray(ImageOps.exif_transpose(image).convert("F"))
    except (OSError, ValueError, Image.DecompressionBombError) as error:
        raise LungXError(f"the lung mask {path} cannot be read: {error}") from None
    # The two lungs may be 1 and 2, or 128 and 255, and a JPEG's black is not quite black.
    inside = Image.fromarray(orientation.apply(levels > levels.max() / 4).astype(np.uint8) * 255)
    left, top, width, height = region
    box = np.clip([left, top, left + width, top + height], 0, 1) * (inside.size * 2)
    return np.asarray(inside.resize((MASK_SIDE, MASK_SIDE), Image.Resampling.BOX, tuple(box)))
