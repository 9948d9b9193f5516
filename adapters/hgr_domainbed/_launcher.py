"""A launcher for DomainBed's sweeps that sends the jobs to Slurm, waits, and reports those that failed."""

import os
import shlex
import sys
from collections.abc import Sequence
from pathlib import Path
from types import ModuleType
from typing import Any

from hgr_domainbed._registration import no_extra

_ARRAY_SIZE = 1000  # Slurm refuses larger arrays unless it is configured otherwise


def submitit_launcher(commands: Sequence[str]) -> None:
    """Run each shell command as a job. The ``HGR_SUBMITIT_*`` variables say where, and with what."""
    if not commands:
        return
    try:
        import submitit
    except ImportError as error:
        raise ImportError(no_extra("submitit")) from error

    cluster = _setting("CLUSTER", "slurm")
    if cluster not in ("slurm", "local"):
        raise ValueError(f"HGR_SUBMITIT_CLUSTER must be 'slurm' or 'local'; got {cluster!r}.")
    executor = submitit.AutoExecutor(_setting("LOGS", "submitit-logs"), cluster=cluster)
    on_slurm = cluster == "slurm"
    parallel = _number("PARALLEL", 256 if on_slurm else 1, least=1)
    executor.update_parameters(
        name="domainbed",
        timeout_min=_number("MINUTES", 720, least=1),
        cpus_per_task=_number("CPUS", 4, least=1),
        slurm_partition=_setting("PARTITION", "") or None,
        slurm_array_parallelism=parallel,
    )
    if gpus := _number("GPUS", int(on_slurm), least=0):
        executor.update_parameters(gpus_per_node=gpus)
    if memory := _number("MEMORY_GB", 0, least=0):
        executor.update_parameters(mem_gb=memory)

    # The host's commands start with a bare "python", which has to be the one that has this plugin.
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ.get("PATH", os.defpath)])
    tasks = [
        submitit.helpers.CommandFunction(["sh", "-c", f"export PATH={shlex.quote(path)}; {command}"])
        for command in commands
    ]
    jobs: list[Any] = []
    size = _ARRAY_SIZE if on_slurm else parallel
    for start in range(0, len(tasks), size):
        jobs += executor.submit_array(tasks[start : start + size])
        if not on_slurm:  # the local executor has no queue, and would start every job at once
            for job in jobs[start:]:
                job.wait()
    print(f"Waiting for {len(jobs)} jobs. Their logs are in {executor.folder}.")
    failed = [
        f"Job {job.job_id} failed: {command}\n  Log: {job.paths.stderr}"
        for job, command in zip(jobs, commands, strict=True)
        if job.exception()
    ]
    if failed:
        advice = "Run the sweep with delete_incomplete, then launch it again."
        raise RuntimeError("\n".join([f"{len(failed)} of {len(jobs)} jobs failed. {advice}", *failed]))


def _setting(name: str, default: str) -> str:
    return os.environ.get(f"HGR_SUBMITIT_{name}") or default


def _number(name: str, default: int, least: int) -> int:
    text = _setting(name, str(default))
    if not text.isdecimal() or int(text) < least:
        raise ValueError(f"HGR_SUBMITIT_{name} must be a whole number of at least {least}; got {text!r}.")
    return int(text)


def attach(host: ModuleType) -> None:
    host.REGISTRY.setdefault("submitit", submitit_launcher)
