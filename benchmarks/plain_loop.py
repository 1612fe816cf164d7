"""The float32 training loop that anyone would write.

python -m benchmarks.plain_loop FOLDER STEPS trains the LungX paper's model with it.
"""

import sys
import time
from collections.abc import Callable
from itertools import islice
from typing import Any

import torch
from torchvision.datasets import DatasetFolder
from torchvision.datasets.folder import pil_loader
from torchvision.transforms import v2


def films_per_second(
    model: Any,
    logits: Callable[[torch.Tensor], torch.Tensor],
    load: Callable[[str], torch.Tensor],
    folder: str,
    batch_size: int,
    steps: int,
) -> float:
    """After one step to warm up."""
    films = DatasetFolder(folder, load, (".jpeg",))
    optimizer, times = torch.optim.AdamW(model.train().parameters(), 1e-4), []
    for pixels, labels in islice(
        torch.utils.data.DataLoader(films, batch_size, shuffle=True), steps + 1
    ):
        loss = torch.nn.functional.binary_cross_entropy_with_logits(
            logits(pixels)[:, 0], labels.float()
        )
        loss.backward()
        optimizer.step()
        optimizer.zero_grad()
        times.append(time.perf_counter())
    return steps * batch_size / (times[-1] - times[0])


if __name__ == "__main__":
    from lungx_hf import LungXConfig, LungXForImageClassification

    paper = LungXForImageClassification.for_training(LungXConfig())
    augment = v2.Compose(
        [
            v2.RandomResizedCrop(300, (0.7, 1)),
            v2.RandomHorizontalFlip(),
            v2.RandomVerticalFlip(),
            v2.RandomRotation(10),
            v2.ColorJitter(0.2, 0.2),
            v2.ToImage(),
            v2.ToDtype(torch.float32, scale=True),
            v2.RandomErasing(0.25),
        ]
    )
    parts = paper, lambda pixels: paper(pixels).logits, lambda path: augment(pil_loader(path))
    print(films_per_second(*parts, sys.argv[1], 16, int(sys.argv[2])))
