"""`lungx export`"""

from pathlib import Path
from typing import Annotated

import typer

from ..modeling.errors import LungXError


def export(folder: Annotated[Path, typer.Argument(help="A checkpoint folder.")]) -> None:
    """Add onnx/model.onnx to a checkpoint, so that it predicts quickly and without torch."""
    from ..inference.checkpoints import PACKAGED, SHIPPED, checkpoint

    if (not folder.exists() and str(folder) in SHIPPED) or folder.resolve().parent == PACKAGED:
        raise LungXError(
            "the shipped checkpoints already run on ONNX; for a graph that stands alone, run: "
            f"lungx push {folder.name} you/name --dry-run DIR"
        )
    folder = checkpoint(folder)

    from ..inference.export import export_onnx
    from ..inference.torch_engine import load_classifier

    print(f"Wrote {export_onnx(load_classifier(folder), folder)}")
