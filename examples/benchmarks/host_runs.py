"""What the benchmarks share that run DomainBed's own scripts on our data sets."""

import json
import os
import runpy
import shutil
import sys
from multiprocessing import get_context
from pathlib import Path
from typing import Any

import numpy as np
import torch._dynamo  # noqa: F401  (every run's optimiser would import it)
from domainbed import model_selection
from domainbed.lib.query import Q

HOST_STEPS = 5001
AGREEMENT = {"+95%": 0.95, "+80%": 0.8, "-90%": 0.1}


def reversed_domains(y: np.ndarray, cue: np.ndarray, sizes: list[int], seed: int) -> tuple[list[int], Any]:
    """Draw rows with balanced classes, in which the cue agrees with the class at each domain's rate."""
    random = np.random.default_rng(seed)
    pools = [list(random.permutation(np.flatnonzero(2 * y + cue == cell))) for cell in range(4)]
    rates = zip(sizes, AGREEMENT.values(), strict=True)
    agrees = np.concatenate([np.arange(size) < round(rate * size) for size, rate in rates])
    labels = np.arange(len(agrees)) % 2
    return [pools[cell].pop() for cell in 2 * labels + (labels ^ ~agrees)], np.repeat(list(AGREEMENT), sizes)


def host_script(name: str, flags: list[Any], quiet: bool = True) -> None:
    """Run it in a fork of this process, which saves the imports."""

    def run() -> None:
        sys.argv = [name, *map(str, flags)]
        if quiet:  # the host also writes to out.txt and err.txt
            sys.stdout = sys.stderr = Path(os.devnull).open("w")  # noqa: SIM115
        runpy.run_module(f"domainbed.scripts.{name}", run_name="__main__")

    process = get_context("fork").Process(target=run)
    process.start()
    process.join()
    if process.exitcode:
        print(f"{name} failed: {flags}", file=sys.stderr)


def finished_run(folder: Path, seed: int, **flags: Any) -> Path:
    """Run the host's ``train`` into a folder, unless a run has finished there."""
    if not (folder / "done").exists():
        shutil.rmtree(folder, ignore_errors=True)  # the host would append to an unfinished run's log
        flags |= {"seed": seed, "trial_seed": seed, "output_dir": folder}
        host_script("train", [*(f"--{key}={value}" for key, value in flags.items()), "--skip_model_save"])
    return folder


def read_run(folder: Path) -> tuple[list[dict[str, Any]], dict[str, float]]:
    """Return a run's records, and the accuracies at the checkpoint that the training domains choose."""
    records = [json.loads(line) for line in (folder / "results.jsonl").read_text().splitlines()]
    chosen = model_selection.IIDAccuracySelectionMethod.run_acc(Q(records))
    return records, {"validation": 100 * chosen["val_acc"], "test": 100 * chosen["test_acc"]}
