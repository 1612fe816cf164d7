"""TorchXRayVision's DenseNet-121, used as its README shows. Random weights time the same.

python -m benchmarks.peer predict PATH | serve | train FOLDER STEPS
"""

import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
import torchvision
import torchxrayvision as xrv

PNEUMONIA = xrv.datasets.default_pathologies.index("Pneumonia")
_TRANSFORM = torchvision.transforms.Compose(
    [xrv.datasets.XRayCenterCrop(), xrv.datasets.XRayResizer(224)]
)


def load_model() -> Any:
    return xrv.models.DenseNet(num_classes=18).eval()


def load(path: str | Path) -> torch.Tensor:
    return torch.from_numpy(_TRANSFORM(xrv.utils.load_image(str(path))))


def with_overlay(
    model: Any, path: str | Path, findings: Sequence[str] = ("Pneumonia",)
) -> tuple[Any, ...]:
    """The probability comes from Grad-CAM's own forward pass, which runs once for each finding."""
    from pytorch_grad_cam import GradCAM
    from pytorch_grad_cam.utils.image import show_cam_on_image
    from pytorch_grad_cam.utils.model_targets import ClassifierOutputTarget

    film, places = load(path), map(xrv.datasets.default_pathologies.index, findings)
    with GradCAM(model, [model.features[-2]]) as cam:
        heats = [cam(film[None], [ClassifierOutputTarget(place)])[0] for place in places]
        probability = cam.outputs[0, PNEUMONIA].sigmoid().item()
    grey = np.dstack([((film[0].numpy() + 1024) / 2048).clip(0, 1)] * 3)
    return probability, *(show_cam_on_image(grey, heat, use_rgb=True) for heat in heats)


def predict(path: str) -> None:
    model = load_model()
    for file in sorted(Path(path).rglob("*.jpeg")) if Path(path).is_dir() else [Path(path)]:
        with torch.no_grad():
            print(file, model(load(file)[None])[0, PNEUMONIA].sigmoid().item())


def serve() -> None:
    import gradio as gr

    model = load_model()
    with gr.Blocks(analytics_enabled=False) as page:
        film, probability = gr.File(elem_id="film"), gr.Number()
        overlay = gr.Image(elem_id="answer", interactive=False)
        film.upload(lambda path: with_overlay(model, path), film, [probability, overlay])
    page.launch()


def train(folder: str, steps: str) -> None:
    from .plain_loop import films_per_second

    model = load_model()
    model.classifier = torch.nn.Linear(model.classifier.in_features, 1)
    print(films_per_second(model, model, load, folder, 32, int(steps)))


if __name__ == "__main__":
    commands: dict[str, Any] = {"predict": predict, "serve": serve, "train": train}
    commands[sys.argv[1]](*sys.argv[2:])
