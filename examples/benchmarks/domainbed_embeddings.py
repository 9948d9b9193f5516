"""A leaderboard on embeddings, by DomainBed's own ``train`` and ``collect_results``.

The cue agrees with the class in 95% and 80% of the two training domains, and in 10% of the test domain. The
runs are those of the host's sweep for that test domain. Each is forked from this process, which saves the
imports. Finished runs are kept and not repeated.
"""

import argparse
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
from domainbed import hparams_registry
from domainbed.lib.misc import seed_hash
from domainbed.scripts import sweep
from real_shortcuts import embeddings

ALGORITHMS = ["ERM", "IRM", "VREx", "GroupDRO", "CORAL", "CDANN", "HGRSeparation", "HGRSufficiency"]
DRAWS = {"amazon": 20, "celeba": 5}
DOMAINS = {"+95%": (1600, 0.95), "+80%": (1600, 0.8), "-90%": (1200, 0.1)}


def write_domains(name: str, seed: int, path: Path) -> None:
    x, y, cue = embeddings(name)
    random = np.random.default_rng(seed)
    pools = [list(random.permutation(np.flatnonzero(2 * y + cue == cell))) for cell in range(4)]
    domain = np.repeat(list(DOMAINS), [size for size, _ in DOMAINS.values()])
    agrees = np.concatenate([np.arange(size) < round(rate * size) for size, rate in DOMAINS.values()])
    labels = np.arange(len(domain)) % 2
    rows = [pools[cell].pop() for cell in 2 * labels + (labels ^ ~agrees)]
    np.savez(path, x=x[rows], y=y[rows], domain=domain)


def shortened(run: dict[str, Any]) -> dict[str, int]:
    """Bring the step at which IRM and VREx turn their penalties up forward, as far as the run is shorter."""
    names, draw = (run["algorithm"], run["dataset"]), run["hparams_seed"]
    hparams = hparams_registry.default_hparams(*names)
    if draw:
        hparams = hparams_registry.random_hparams(*names, seed_hash(draw, run["trial_seed"]))
    return {name: value * run["steps"] // 5001 for name, value in hparams.items() if "anneal" in name}


def host_script(name: str, flags: list[Any], quiet: bool = True) -> None:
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


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", choices=DRAWS)
    parser.add_argument("--noise", type=float, default=0.0, help="added to each draw, in standard deviations")
    parser.add_argument("--steps", type=int, default=301)
    parser.add_argument("--algorithms", nargs="+", default=ALGORITHMS)
    parser.add_argument("--seed", type=int, default=100, help="of the rows; the method was designed on lower")
    parser.add_argument("--output-dir", type=Path, default=Path("hgr-results/embeddings"))
    options = parser.parse_args()
    folder = options.output_dir / f"{options.data}-{options.noise}-{options.seed}"
    folder.mkdir(parents=True, exist_ok=True)
    if not (file := folder.with_name(f"{folder.name}.npz")).exists():
        write_domains(options.data, options.seed, file)
    sys.argv[1:] = [
        "--data_dir",
        str(file),
    ]  # as in the host's sweep, where the data set looks for its domains
    span = 3, ["Embeddings"], options.algorithms, 0, DRAWS[options.data], options.steps
    for run in sweep.make_args_list(*span, str(file), "domain_generalization", 0.2, True, None):
        run["hparams"] = json.dumps({"embedding_noise": options.noise} | shortened(run))
        job = sweep.Job(run, str(folder))
        if run["test_envs"] == [2] and job.state != job.DONE:
            shutil.rmtree(job.output_dir, ignore_errors=True)
            flags = [f"--{key}={value}" for key, value in (job.train_args | {"test_envs": 2}).items()]
            host_script("train", [*flags, "--skip_model_save"])
    host_script("collect_results", ["--input_dir", folder], quiet=False)


if __name__ == "__main__":
    main()
