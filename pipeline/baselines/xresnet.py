"""XResNet (the paper's section 5.2): a ResNet that ends in three heads, linked to each other.

The trunk ends with the first block of the last stage, and each head has its own copy of the rest.
In each such block, head t computes  relu(F_t(x_t) + x_t + sum over other heads j of a_jt * x_j),
where a_jt has a learned scale for each channel.
"""

import copy
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

HEADS = 3

_MOMENTUM = 0.4  # pretrained statistics are of maps, and must be forgotten within a short epoch


class CrossResidual(nn.Module):
    """One of timm's bottleneck blocks, copied for each head."""

    def __init__(self, block: Any) -> None:
        super().__init__()
        self.blocks = nn.ModuleList(copy.deepcopy(block) for _ in range(HEADS))
        for one in self.blocks:
            one.act3 = nn.Identity()  # the links join before the last ReLU
        # Zero, so that each head starts as the pretrained network.
        self.links = nn.Parameter(torch.zeros(HEADS, HEADS - 1, block.bn3.num_features))

    def forward(self, inputs: list[Tensor]) -> list[Tensor]:
        outputs = []
        for head, block in enumerate(self.blocks):
            total = block(inputs[head])
            others = inputs[:head] + inputs[head + 1 :]
            for link, other in zip(self.links[head], others, strict=True):
                total = total.addcmul(other, link.to(other.dtype).view(-1, *[1] * (other.ndim - 2)))
            outputs.append(total.relu())
        return outputs


class Heads(nn.Module):
    def __init__(self, blocks: Sequence[Any], classes: Sequence[int]) -> None:
        super().__init__()
        self.stages = nn.Sequential(*map(CrossResidual, blocks))
        channels = blocks[-1].bn3.num_features
        self.classifiers = nn.ModuleList(nn.Linear(channels, count) for count in classes)

    def forward(self, shared: Tensor) -> list[Tensor]:
        outputs = self.stages([shared] * HEADS)
        return [
            classifier(output.mean((2, 3)) if output.ndim == 4 else output)
            for classifier, output in zip(self.classifiers, outputs, strict=True)
        ]


class XResNet(nn.Module):
    """From pixels to each head's logits. It starts from a copy of a timm ResNet."""

    def __init__(self, resnet: Any, classes: Sequence[int]) -> None:
        super().__init__()
        self.heads = Heads(resnet.layer4[1:], classes)
        self.trunk: Any = copy.deepcopy(resnet)
        self.trunk.layer4 = self.trunk.layer4[:1]

    def forward(self, pixels: Tensor) -> list[Tensor]:
        return list(self.heads(self.trunk.forward_features(pixels)))


def pooled_heads(resnet: Any, classes: Sequence[int]) -> Heads:
    """The heads for a trunk's output averaged over the image: 2,048 numbers, not 100,352."""
    blocks = [for_vectors(block) for block in resnet.layer4[1:]]
    for block in blocks:
        # Pretrained on maps, its output would drown an average's signal. So it starts silent.
        nn.init.zeros_(block.bn3.weight)
        nn.init.zeros_(block.bn3.bias)
    heads = Heads(blocks, classes)
    for head, linear in enumerate(heads.classifiers):
        # Averages differ little between images. Standardising them is still a linear classifier,
        # and one that learns in a few epochs.
        nn.init.zeros_(linear.get_parameter("weight"))
        standardise = nn.BatchNorm1d(resnet.num_features, momentum=_MOMENTUM, affine=False)
        heads.classifiers[head] = nn.Sequential(standardise, linear)
    return heads


def summed_loss(logits: Sequence[Tensor], targets: Tensor) -> Tensor:
    """`targets` has a column for each head."""
    losses = map(functional.cross_entropy, (one.float() for one in logits), targets.T)
    return torch.stack(list(losses)).sum()


def for_vectors(block: Any) -> Any:
    """The same block as it acts on a map that is equal everywhere, with linear layers."""
    block = copy.deepcopy(block)
    for name, layer in list(block.named_children()):
        if isinstance(layer, nn.Conv2d):
            linear = nn.Linear(layer.in_channels, layer.out_channels, bias=False, device="meta")
            linear.weight = nn.Parameter(layer.weight.detach().sum((2, 3)))
            setattr(block, name, linear)
        elif isinstance(layer, nn.BatchNorm2d):
            norm = nn.BatchNorm1d(layer.num_features, momentum=_MOMENTUM)
            norm.load_state_dict(layer.state_dict())
            setattr(block, name, norm)
    return block
