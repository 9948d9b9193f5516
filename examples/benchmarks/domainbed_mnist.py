"""Reduced runs of DomainBed's own training script and network, with default hyperparameters, for a CPU.

Finished runs are kept and not repeated. Checkpoints are chosen by the host's training-domain rule.
"""

import argparse
import shutil
import subprocess
import sys
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd
import torch
from domainbed import algorithms, datasets
from domainbed.lib import misc
from host_runs import read_run

from hgr_plugins.fairness import fairness_hgr


class Run(NamedTuple):
    dataset: str
    test_env: int
    algorithm: str
    seed: int
    steps: int

    @property
    def name(self) -> str:
        return "-".join(map(str, self))


RUNS = [
    *(Run("ColoredMNIST", env, "HGRSufficiency", seed, 2001) for seed in range(3) for env in (2, 0, 1)),
    Run("ColoredMNIST4", 3, "HGRSufficiency", 0, 1501),
    *(Run("RotatedMNIST", 2, algorithm, 0, 501) for algorithm in ("HGRSufficiency", "ERM")),
]


def train(run: Run, folder: Path) -> None:
    shutil.rmtree(folder, ignore_errors=True)  # the host would append to an unfinished run's log
    flags = {
        "dataset": run.dataset,
        "test_envs": run.test_env,
        "algorithm": run.algorithm,
        "seed": run.seed,
        "trial_seed": run.seed,
        "steps": run.steps,
        "checkpoint_freq": 1000 if run.seed else 500,  # a checkpoint costs as much as 150 steps
        "output_dir": folder,
    }
    command = [
        sys.executable,
        "-m",
        "domainbed.scripts.train",
        *(f"--{key}={value}" for key, value in flags.items()),
    ]
    subprocess.run(command, check=True, stdout=sys.stderr)


@torch.no_grad()
def dependence(run: Run, folder: Path) -> float:
    """Return HGR(Y, D | Ŷ) for the last checkpoint, on the training domains' validation rows."""
    saved = torch.load(folder / "model.pkl", map_location="cpu")
    sizes = (saved[f"model_{key}"] for key in ("input_shape", "num_classes", "num_domains", "hparams"))
    model = algorithms.get_algorithm_class(run.algorithm)(*sizes).eval()
    model.load_state_dict(saved["model_dict"])
    torch.manual_seed(run.seed)  # the host draws the data set first thing after seeding
    rows = []
    for d, env in enumerate(datasets.get_dataset_class(run.dataset)(None, [run.test_env], {})):
        if d != run.test_env:
            held_out = misc.split_dataset(env, int(len(env) * 0.2), misc.seed_hash(run.seed, d))[0]
            for x, y in torch.utils.data.DataLoader(held_out, 64):
                rows.append(torch.stack([y, model.predict(x).argmax(1), torch.full_like(y, d)]))
    y, decisions, domains = torch.cat(rows, 1).numpy()
    return fairness_hgr(y, decisions, sensitive_features=domains, criterion="sufficiency")


def summary(run: Run, folder: Path) -> dict[str, Any]:
    records, chosen = read_run(folder)
    return (
        run._asdict()
        | chosen
        | {
            "last test": 100 * records[-1][f"env{run.test_env}_in_acc"],
            "HGR(Y, D | Ŷ)": dependence(run, folder) if run.dataset != "RotatedMNIST" else None,
            "seconds a step": sum(record["step_time"] for record in records[1:]) / len(records[1:]),
        }
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--output-dir", type=Path, default=Path("hgr-results/domainbed"))
    parser.add_argument("--only", nargs="+", choices=[run.name for run in RUNS], metavar="RUN")
    options = parser.parse_args()
    rows = []
    for run in RUNS:
        if not options.only or run.name in options.only:
            folder = options.output_dir / run.name
            if not (folder / "done").exists():
                train(run, folder)
            rows.append(summary(run, folder))
    print(pd.DataFrame(rows).to_markdown(index=False, floatfmt=".3f"))


if __name__ == "__main__":
    main()
