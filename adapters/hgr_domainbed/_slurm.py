"""What submitit leaves to its caller on Slurm: submitting from inside a job, and knowing when jobs end."""

import os
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

# Prefixes of the variables that describe an allocation, and of those among them that configure the client.
_ALLOCATION = ("SLURM_", "SLURMD_", "SRUN_", "CUDA_VISIBLE_DEVICES")
_CLIENT = (
    "SLURM_CLUSTERS",
    "SLURM_CONF",
    "SLURM_DEBUG_FLAGS",
    "SLURM_EXIT_",
    "SLURM_JWT",
    "SLURM_SACK_",
    "SLURM_TIME_FORMAT",
)
_LONGEST_PAUSE = 60  # seconds between calls to squeue, which load the controller
_FILE_LAG = 15  # seconds for a node's last file to show on a network file system


@contextmanager
def outside_allocation() -> Iterator[None]:
    """Hide the variables of the allocation that we run in, if any: srun would take them for a job's own."""
    # submitit's clean_env would also hide SLURM_CONF, and the SBATCH_* that name the user's account.
    names = [name for name in os.environ if name.startswith(_ALLOCATION) and not name.startswith(_CLIENT)]
    hidden = {name: os.environ.pop(name) for name in names} if "SLURM_JOB_ID" in os.environ else {}
    try:
        yield
    finally:
        os.environ.update(hidden)


def wait(jobs: Sequence[Any]) -> None:
    """Return once the jobs have left the queue.

    submitit's own wait ends when a job is suspended, and at the error that an interrupted attempt writes
    before it is requeued. For a killed job it never ends on a cluster that keeps no accounts.
    """
    arrays = {job.job_id.partition("_")[0] for job in jobs}
    pause = 1.0
    while _any_queued(arrays):
        time.sleep(pause)
        pause = min(1.1 * pause, _LONGEST_PAUSE)
    for _ in range(_FILE_LAG):
        # Listing a folder refreshes NFS's cache of it, which asking for one file does not.
        files = {file for folder in {job.paths.folder for job in jobs} for file in folder.iterdir()}
        if all(job.paths.result_pickle in files for job in jobs):
            return
        time.sleep(1)


def _any_queued(arrays: set[str]) -> bool:
    # With --jobs, squeue fails once it has forgotten a job. The user's SQUEUE_* filters could hide ours.
    answer = subprocess.run(
        ["squeue", "--all", "--noheader", f"--user={os.getuid()}", "--format=%F"],
        env={name: value for name, value in os.environ.items() if not name.startswith("SQUEUE_")},
        capture_output=True,
        text=True,
    )
    if answer.returncode:  # jobs outlive a restart of the controller
        print(f"squeue failed, and will be asked again: {answer.stderr.strip()}", file=sys.stderr)
        return True
    return not arrays.isdisjoint(answer.stdout.split())
