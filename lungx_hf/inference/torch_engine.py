"""Running a checkpoint in PyTorch: for GPUs, Grad-CAM, and checkpoints with no export."""

from pathlib import Path
from threading import Lock
from typing import Any

import numpy as np
import torch

from ..errors import LungXError
from ..models.loading import load_classifier
from ..models.modeling_classifier import FilmClassifier

_GPU_BATCH = 16


class TorchEngine:
    name = "torch"

    def __init__(self, folder: Path, device: str) -> None:
        accelerator = torch.accelerator.current_accelerator(check_available=True)
        if device != "cpu" and torch.device(device).type != getattr(accelerator, "type", None):
            raise LungXError(f"PyTorch finds no {device} device on this machine")
        # Weights made in a caller's inference mode could never give a gradient.
        with torch.inference_mode(False):
            self.model = load_classifier(folder).requires_grad_(False)
            self.model.to(device, memory_format=torch.channels_last)
        self.fingerprint = self.model.fingerprint()
        self.batch_size = 1 if device == "cpu" else _GPU_BATCH
        # Grad-CAM's hooks would also catch another thread's film.
        self._running = Lock()

    def __call__(self, pixels: np.ndarray, all_cores: bool = True) -> dict[str, np.ndarray]:
        with self._running, torch.inference_mode():
            outputs = self.model.named_outputs(self._tensor(pixels))
            return {name: values.cpu().numpy() for name, values in outputs.items()}

    def grad_cam(self, pixels: np.ndarray) -> np.ndarray:
        """Grad-CAM (Selvaraju et al., 2017) of each finding's logit: batch x findings x h x w."""
        from pytorch_grad_cam import GradCAM

        def start_gradients(layer: Any, inputs: Any) -> torch.Tensor:
            # The weights are frozen, so the backward pass stops here.
            return inputs[0].detach().requires_grad_()

        layer = self.model.cam_layer()
        with (
            self._running,
            torch.inference_mode(False),
            torch.enable_grad(),
            layer.register_forward_pre_hook(start_gradients),
        ):
            cam = GradCAM(_Logits(self.model), [layer], self.model.cam_grid)
            try:  # Its own `with` block would swallow an IndexError.
                tensor, maps = self._tensor(pixels), []
                # One forward pass serves every finding, and each backward pass is short.
                for total in cam.activations_and_grads(tensor).sum(0):
                    cam.activations_and_grads.gradients = []
                    total.backward(retain_graph=True)
                    maps.append(
                        cam.aggregate_multi_layers(cam.compute_cam_per_layer(tensor, [], False))
                    )
                return np.stack(maps, axis=1)
            finally:
                cam.activations_and_grads.release()

    def _tensor(self, pixels: np.ndarray) -> torch.Tensor:
        return torch.from_numpy(pixels).to(self.model.device, memory_format=torch.channels_last)


class _Logits(torch.nn.Module):
    def __init__(self, model: FilmClassifier) -> None:
        super().__init__()
        self.model = model

    def forward(self, pixels: torch.Tensor) -> torch.Tensor:
        return self.model(pixels, return_dict=True).logits
