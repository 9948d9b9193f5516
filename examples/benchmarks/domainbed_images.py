"""Images through DomainBed's own ``train`` and ResNet-18, with and without its augmentation.

"gender" and "tint" are smiling in CelebA's faces, with a cue that agrees in 95% and 80% of two training
domains and in 10% of the test domain. To suit a CPU, the runs are short, and the network first halves the
224 pixels, which for the faces were made from 64. It has timm's weights. Finished runs are not repeated.
"""

import argparse
import json
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch
import torchvision
from host_runs import finished_run, read_run, reversed_domains
from image_data import packed_images
from PIL import Image
from shortcut_data import resnet

from hgr_domainbed import DomainFolders

SIZES = [625, 625, 500]
TINTS = (255, 140, 0), (0, 140, 255)
VARIANTS = {  # with the steps: ours get about twenty after the search
    "augmented": ("HGRSufficiency", True, 200),
    "plain": ("HGRSufficiency", False, 70),
    "ERM": ("ERM", True, 50),
}


def write_faces(case: str, seed: int, root: Path) -> None:
    images, file = packed_images("celeba64")
    attributes = pd.DataFrame(file["attributes"].astype(int), columns=file["attribute_names"])
    y = attributes["Smiling"].to_numpy()
    cue = attributes["Male"].to_numpy() if case == "gender" else np.arange(len(y)) % 2
    for row, domain in zip(*reversed_domains(y, cue, SIZES, seed), strict=True):
        (folder := root / domain / str(y[row])).mkdir(parents=True, exist_ok=True)
        tint = Image.new("RGB", images[row].size, TINTS[cue[row]])
        Image.blend(images[row], tint, 0.3 * (case == "tint")).save(folder / f"{row}.png")


def network(**_: Any) -> torch.nn.Module:
    made = resnet().to(memory_format=torch.channels_last)
    made.register_forward_pre_hook(lambda _, x: torch.nn.functional.avg_pool2d(x[0], 2))
    return made


def run(case: str, variant: str, seed: int, output_dir: Path) -> dict[str, Any]:
    (algorithm, augmented, steps), root = VARIANTS[variant], output_dir / f"{case}-{seed}-images"
    write_faces(case, seed, root)
    torchvision.models.resnet18 = network
    hparams = {"resnet18": True, "resnet50_augmix": False, "data_augmentation": augmented}
    flags = {"dataset": "DomainFolders", "data_dir": root, "algorithm": algorithm, "test_envs": 2}
    flags |= {"steps": steps + 1, "checkpoint_freq": steps, "hparams": json.dumps(hparams)}
    folder = finished_run(output_dir / f"{case}-{variant}-{seed}", seed, **flags)
    said = [line for line in (folder / "out.txt").read_text().splitlines() if line.startswith(algorithm)]
    outcome = said[-1].partition(": ")[2].partition(";")[0] if said else ""
    return {"case": case, "variant": variant, "seed": seed, **read_run(folder)[1], "outcome": outcome}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("case", choices=["gender", "tint"])
    parser.add_argument("--variants", nargs="+", choices=VARIANTS, default=list(VARIANTS))
    parser.add_argument("--seeds", type=int, nargs="+", default=[101, 102])
    parser.add_argument("--output-dir", type=Path, default=Path("hgr-results/images"))
    flags = parser.parse_args()
    DomainFolders.N_WORKERS = 0
    rows = [run(flags.case, one, seed, flags.output_dir) for seed in flags.seeds for one in flags.variants]
    print(pd.DataFrame(rows).to_markdown(index=False, floatfmt=".1f"))


if __name__ == "__main__":
    main()
