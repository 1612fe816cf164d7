"""`lungx export`"""

from pathlib import Path
from typing import Annotated

import typer

from ..errors import LungXError


def export(folder: Annotated[Path, typer.Argument(help="A checkpoint folder.")]) -> None:
    """Add onnx/model.onnx to a checkpoint, so that it predicts quickly and without torch."""
    from ..checkpoints.locating import PACKAGED, SHIPPED, checkpoint

    if (not folder.exists() and str(folder) in SHIPPED) or folder.resolve().parent == PACKAGED:
        raise LungXError(
            "the shipped checkpoints already run on ONNX; for a graph that stands alone, run: "
            f"lungx push {folder.name} you/name --dry-run DIR"
        )
    folder = checkpoint(folder)

    from ..checkpoints.onnx_export import export_onnx
    from ..models.loading import load_classifier

    print(f"Wrote {export_onnx(load_classifier(folder), folder)}")
