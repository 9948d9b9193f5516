"""The source networks and pretrained backbones. Weights and features are cached between runs."""

from pathlib import Path

import numpy as np
import torch
from joblib import Memory
from torch import Tensor, nn

cached = Memory(Path.home() / ".cache" / "hgr-plugins" / "benchmarks", verbose=0).cache


def as_tensor(images: np.ndarray) -> Tensor:
    """Return channels first, in [−1, 1]."""
    return torch.tensor(images).permute(0, 3, 1, 2).contiguous() / 127.5 - 1


@cached
def lenet(images: np.ndarray, y: np.ndarray, seed: int, epochs: int = 55) -> nn.Sequential:
    """Train the thesis's network by its author's settings. All but the last layer give 84 features."""
    torch.manual_seed(seed)
    side = ((images.shape[1] - 4) // 2 - 4) // 2
    network = nn.Sequential(
        *(nn.Conv2d(3, 6, 5), nn.ReLU(), nn.MaxPool2d(2), nn.Conv2d(6, 16, 5), nn.ReLU(), nn.MaxPool2d(2)),
        *(nn.Flatten(), nn.Linear(16 * side**2, 120), nn.ReLU(), nn.Linear(120, 84), nn.ReLU()),
        nn.Linear(84, int(y.max()) + 1),
    )
    optimizer = torch.optim.SGD(network.parameters(), 0.001, momentum=0.9)
    x, labels = as_tensor(images), torch.tensor(y)
    for _ in range(epochs):
        for rows in torch.randperm(len(x)).tensor_split(min(100, len(x))):
            optimizer.zero_grad()
            nn.functional.cross_entropy(network(x[rows]), labels[rows]).backward()
            optimizer.step()
    return network.eval()


class Backbone(nn.Module):
    """``resnet18`` or ``dinov2``, with pretrained weights, on the output of :func:`as_tensor`."""

    def __init__(self, name: str, size: int) -> None:
        super().__init__()
        self.name, self.size = name, size
        if name == "dinov2":
            from transformers import AutoModel

            self.network = AutoModel.from_pretrained("facebook/dinov2-small")
        else:
            import timm

            self.network = timm.create_model("resnet18.a1_in1k", pretrained=True, num_classes=0)

    def forward(self, x: Tensor) -> Tensor:
        mean, spread = x.new_tensor([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]])[..., None, None]
        x = nn.functional.interpolate(((x + 1) / 2 - mean) / spread, self.size, mode="bilinear")
        return self.network(x).pooler_output if self.name == "dinov2" else self.network(x)


@cached
def backbone_features(name: str, size: int, images: np.ndarray) -> np.ndarray:
    torch.manual_seed(0)
    network = Backbone(name, size).eval()
    with torch.no_grad():
        return torch.cat([network(batch) for batch in as_tensor(images).split(32)]).numpy()
