"""Building blocks. CBAM is from Woo et al., 2018 (arXiv:1807.06521)."""

import torch
from timm.layers import Mlp
from torch import Tensor, nn
from torch.nn import functional

_LUNG_SIDE = 56
_MOSTLY_OPEN = 1.0  # A logit.


class ChannelAttention(nn.Module):
    """Weighs channels by their average and maximum. `shared` adjacent parts share one gate."""

    def __init__(self, channels: int, shared: int = 1) -> None:
        super().__init__()
        hidden = max(8, channels // 16)
        self.shared = shared
        self.mlp = nn.Sequential(
            nn.Conv2d(channels, hidden, 1), nn.ReLU(), nn.Conv2d(hidden, channels // shared, 1)
        )

    def forward(self, features: Tensor) -> Tensor:
        area = features.shape[2] * features.shape[3]
        # `sum` and `max_pool2d` keep channels-last gradients quick; `mean` and `amax` do not.
        average = features.sum((2, 3), keepdim=True) / area
        maximum = functional.max_pool2d(features, (features.shape[2], features.shape[3]))
        gate = (self.mlp(average) + self.mlp(maximum)).sigmoid()
        return features * (gate.repeat(1, self.shared, 1, 1) if self.shared > 1 else gate)


class SpatialAttention(nn.Module):
    """Weighs places by the average and maximum over channels. Returns the gate too."""

    def __init__(self) -> None:
        super().__init__()
        self.conv = nn.Conv2d(2, 1, 7, padding=3)

    def forward(self, features: Tensor) -> tuple[Tensor, Tensor]:
        places = features.permute(0, 2, 3, 1)
        pooled = torch.stack([places.sum(-1) / places.shape[-1], places.max(-1).values], dim=1)
        gate = self.conv(pooled).sigmoid()
        return features * gate, gate


class CBAM(nn.Module):
    def __init__(self, channels: int) -> None:
        super().__init__()
        self.channel = ChannelAttention(channels)
        self.spatial = SpatialAttention()

    def forward(self, features: Tensor) -> tuple[Tensor, Tensor]:
        return self.spatial(self.channel(features))


def gate_parameters(network: nn.Module) -> set[nn.Parameter]:
    gates = [part for part in network.modules() if isinstance(part, (CBAM, SpatialAttention))]
    return {parameter for gate in gates for parameter in gate.parameters()}


@torch.no_grad()
def flatten_gates(network: nn.Module) -> None:
    """A gate that was never taught has saturated, and passes no gradient to be taught by."""
    for module in network.modules():
        if isinstance(module, SpatialAttention):
            module.conv.weight.zero_()
            module.conv.get_parameter("bias").fill_(_MOSTLY_OPEN)
        elif isinstance(module, CBAM):  # On a frozen backbone, only this can bring out the lungs.
            for parameter in module.channel.mlp[-1].parameters():
                parameter.zero_()


class SelfAttention(nn.Module):
    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.heads = heads
        self.qkv = nn.Linear(width, 3 * width)
        self.proj = nn.Linear(width, width)

    def forward(self, tokens: Tensor) -> tuple[Tensor, Tensor]:
        split = self.qkv(tokens).unflatten(2, (3, self.heads, -1))
        query, key, value = split.permute(2, 0, 3, 1, 4).unbind()
        weights = ((query * query.shape[-1] ** -0.5) @ key.transpose(2, 3)).softmax(-1)
        return self.proj((weights @ value).transpose(1, 2).flatten(2)), weights


class TransformerBlock(nn.Module):
    """timm's DeiT block, with the same weight names, that also returns its attention."""

    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.norm1 = nn.LayerNorm(width, eps=1e-6)
        self.attn = SelfAttention(width, heads)
        self.norm2 = nn.LayerNorm(width, eps=1e-6)
        self.mlp = Mlp(width, 4 * width)

    def forward(self, tokens: Tensor) -> tuple[Tensor, Tensor]:
        attended, weights = self.attn(self.norm1(tokens))
        tokens = tokens + attended
        return tokens + self.mlp(self.norm2(tokens)), weights


class LungHead(nn.Conv2d):
    """Each cell of a coarse map gives a square of logits, which together outline the lungs."""

    def __init__(self, channels: int, cells: int) -> None:
        self.factor = -(-_LUNG_SIDE // cells)
        super().__init__(channels, self.factor**2, 1)

    def forward(self, features: Tensor) -> Tensor:
        return functional.pixel_shuffle(super().forward(features), self.factor)[:, 0]
