"""`lungx export`"""

from pathlib import Path

import click

from ..errors import LungXError
from . import options


@click.command()
@click.argument("model")
@options.output("--out", "FILE", "Write one self-contained ONNX file.")
def export(model: str, out: Path | None) -> None:
    """Export the checkpoint MODEL to ONNX.

    This adds onnx/model.onnx to its folder, so that it predicts quickly and without torch.
    """
    from ..checkpoints.locating import PACKAGED, checkpoint

    folder = checkpoint(model)
    if not out and folder.resolve().parent == PACKAGED:
        raise LungXError(
            "the shipped checkpoints already run on ONNX; for a graph that stands alone, run: "
            f"lungx export {folder.name} --out {folder.name}.onnx"
        )
    if not out and not Path(model).expanduser().exists():
        raise LungXError(f"{model} is no folder here: add --out FILE")
    if out and out.exists() and (out.suffix != ".onnx" or out.resolve().is_relative_to(PACKAGED)):
        raise LungXError(f"{out} exists and is not an earlier export: choose another name")

    from ..checkpoints.onnx_export import export_alone, export_onnx
    from ..models.loading import load_classifier

    loaded = load_classifier(folder)
    print(f"Wrote {export_alone(loaded, out) if out else export_onnx(loaded, folder)}")
