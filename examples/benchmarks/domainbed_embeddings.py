"""A leaderboard on embeddings, by DomainBed's own ``train`` and ``collect_results``.

The cue agrees with the class in 95% and 80% of the two training domains, and in 10% of the test domain. The
runs are those of the host's sweep for that test domain. Finished runs are kept and not repeated.
"""

import argparse
import json
import shutil
import sys
from pathlib import Path
from typing import Any

import numpy as np
from domainbed import hparams_registry
from domainbed.lib.misc import seed_hash
from domainbed.scripts import sweep
from host_runs import host_script, reversed_domains
from real_shortcuts import embeddings

ALGORITHMS = ["ERM", "IRM", "VREx", "GroupDRO", "CORAL", "CDANN", "HGRSeparation", "HGRSufficiency"]
DRAWS = {"amazon": 20, "celeba": 5}
SIZES = [1600, 1600, 1200]


def shortened(run: dict[str, Any]) -> dict[str, int]:
    """Bring the step at which IRM and VREx turn their penalties up forward, as far as the run is shorter."""
    names, draw = (run["algorithm"], run["dataset"]), run["hparams_seed"]
    hparams = hparams_registry.default_hparams(*names)
    if draw:
        hparams = hparams_registry.random_hparams(*names, seed_hash(draw, run["trial_seed"]))
    return {name: value * run["steps"] // 5001 for name, value in hparams.items() if "anneal" in name}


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
        x, y, cue = embeddings(options.data)
        rows, domain = reversed_domains(y, cue, SIZES, options.seed)
        np.savez(file, x=x[rows], y=y[rows], domain=domain)
    sys.argv[1:] = ["--data_dir", str(file)]  # where the data set looks for its domains in a sweep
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
