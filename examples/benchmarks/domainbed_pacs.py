"""All of PACS as images, through DomainBed's own ``train`` and ResNet-18, with timm's weights.

To suit a CPU, the images have half the host's 224 pixels, the network computes in bfloat16, and the runs are
short. Each algorithm's schedule is shortened by the same factor as the run. Finished runs are not repeated.
"""

import argparse
import json
from functools import cache
from pathlib import Path
from typing import Any

import pandas as pd
import torch
import torchvision
from domainbed import algorithms, datasets
from host_runs import HOST_STEPS, finished_run, read_run
from PIL import Image
from shortcut_data import resnet
from torchvision import transforms

SIDE = 112
ALGORITHMS = ["ERM", "ERMPlusPlus", "HGRSufficiency"]


@cache
def small_image(path: str) -> Image.Image:
    return Image.open(path).convert("RGB").resize((SIDE, SIDE), Image.Resampling.BILINEAR)


class HalfSizePACS(datasets.PACS):
    """The host's data set and augmentation, on small images. Each pixel is repeated, to keep the shape."""

    N_WORKERS = 0

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        for folder in self.datasets:
            resize, *rest = folder.transform.transforms
            resize.size = (SIDE, SIDE)
            folder.loader = small_image
            folder.transform = transforms.Compose([resize, *rest, doubled])


def doubled(image: torch.Tensor) -> torch.Tensor:
    return torch.nn.functional.interpolate(image[None], scale_factor=2)[0]


class HalfSizeResNet(torch.nn.Module):
    def __init__(self, **_: Any) -> None:
        super().__init__()
        self.body, self.fc = resnet().to(memory_format=torch.channels_last), None

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        with torch.autocast(x.device.type, torch.bfloat16):
            return self.body(x[..., ::2, ::2].contiguous(memory_format=torch.channels_last)).float()


def shorten(factor: float) -> dict[str, Any]:
    """Move the start of ERM++'s averaging, which is no hyperparameter, and return those that are."""

    class ERMPlusPlus(algorithms.ERMPlusPlus):
        sma_start_iter: int

        def __init__(self, *arguments: Any) -> None:
            super().__init__(*arguments)
            self.sma_start_iter = round(factor * self.sma_start_iter)

    algorithms.ERMPlusPlus = ERMPlusPlus
    return {"linear_steps": round(factor * 500), "hgr_search_rows": round(factor * 32_768)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data_dir", type=Path, help="holds PACS/domain/class/image")
    parser.add_argument("--algorithms", nargs="+", default=ALGORITHMS)
    parser.add_argument("--domains", type=int, nargs="+", default=range(4))
    parser.add_argument("--steps", type=int, default=300)
    parser.add_argument("--checkpoints", type=int, default=2, help="after the one at step 0")
    parser.add_argument("--seed", type=int, default=100)
    parser.add_argument("--workers", type=int, default=0, help="for each of the host's loaders")
    parser.add_argument("--output-dir", type=Path, default=Path("hgr-results/pacs"))
    options = parser.parse_args()
    datasets.PACS, HalfSizePACS.N_WORKERS = HalfSizePACS, options.workers
    torchvision.models.resnet18 = HalfSizeResNet
    hparams = {"resnet18": True, "resnet50_augmix": False} | shorten(options.steps / HOST_STEPS)
    rows = []
    for algorithm in options.algorithms:
        for domain in options.domains:
            folder = finished_run(
                options.output_dir / f"{algorithm}-{domain}-{options.steps}-{options.seed}",
                dataset="PACS",
                data_dir=options.data_dir,
                algorithm=algorithm,
                test_envs=domain,
                seed=options.seed,
                steps=options.steps + 1,
                checkpoint_freq=options.steps // options.checkpoints,
                hparams=json.dumps(hparams),
            )
            rows.append({"algorithm": algorithm, "domain": "ACPS"[domain], **read_run(folder)[1]})
    table = pd.DataFrame(rows).pivot_table(["validation", "test"], "algorithm", "domain", margins=True)
    print(table.iloc[:-1].to_markdown(floatfmt=".1f"))


if __name__ == "__main__":
    main()
