"""A launcher for DomainBed's sweeps that sends the jobs to Slurm, waits, and reports those that failed."""

import os
import shlex
import sys
import warnings
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from types import ModuleType
from typing import Any

from hgr_domainbed import _slurm
from hgr_domainbed._fork import failure_report, fork_launcher
from hgr_domainbed._registration import install_advice

_ARRAY_SIZE = 1000  # Slurm refuses larger arrays unless it is configured otherwise


def submitit_launcher(commands: Sequence[str]) -> None:
    """Run each shell command as a job. The ``HGR_SUBMITIT_*`` variables say where, and with what."""
    if not commands:
        return
    jobs: list[Any] = []  # filled as they are submitted, so that an error leaves a true count
    try:
        executor = _executor()
        launch = _launch_on_slurm if executor.cluster == "slurm" else _launch_locally
        launch(executor, commands, jobs)
    finally:
        # The host makes every run's folder before it calls us, and never launches a run that has one.
        for folder in filter(None, map(_output_folder, commands[len(jobs) :])):
            with suppress(OSError):  # a folder that holds anything stays
                folder.rmdir()
    if report := _describe_failures(jobs, commands):
        raise RuntimeError(report)


def _executor() -> Any:
    try:
        import submitit
    except ImportError as error:
        raise ImportError(install_advice("submitit")) from error

    cluster = _env_text("CLUSTER", "slurm")
    if cluster not in ("slurm", "local"):
        raise ValueError(f"HGR_SUBMITIT_CLUSTER must be 'slurm' or 'local'; got {cluster!r}.")
    executor = submitit.AutoExecutor(_env_text("LOGS", "submitit-logs"), cluster=cluster)
    executor.update_parameters(
        name="domainbed",
        timeout_min=_env_number("MINUTES", 720, least=1),
        cpus_per_task=_env_number("CPUS", 4, least=1),
        mem_gb=_env_number("MEMORY_GB", 0, least=0) or None,
    )
    return executor


def _launch_on_slurm(executor: Any, commands: Sequence[str], jobs: list[Any]) -> None:
    """Submit arrays and wait. What Slurm refuses is submitted again once the queue has emptied."""
    from submitit.core.utils import FailedJobError

    executor.update_parameters(
        gpus_per_node=_env_number("GPUS", 1, least=0) or None,
        slurm_partition=_env_text("PARTITION", "") or None,
        slurm_array_parallelism=_env_number("PARALLEL", 256, least=1),
    )
    size = _env_number("ARRAY_SIZE", _ARRAY_SIZE, least=1)
    tasks = [_task(command) for command in commands]
    ended = 0
    while ended < len(tasks):
        try:
            with _slurm.outside_allocation():
                for start in range(ended, len(tasks), size):
                    jobs += executor.submit_array(tasks[start : start + size])
        except FailedJobError as refusal:
            if len(jobs) == ended:  # nothing of ours is queued, so waiting would make no room
                summary = (
                    f"Slurm refused {len(tasks) - ended} of {len(tasks)} jobs: {refusal}\n"
                    "Correct that, then launch the sweep again. If the limit is on the number of jobs, "
                    "lower HGR_SUBMITIT_ARRAY_SIZE."
                )
                raise FailedJobError(f"{summary}\n{_describe_failures(jobs, commands)}".strip()) from refusal
            print(f"Slurm refused the last {len(tasks) - len(jobs)} jobs. They will be submitted again.")
        print(f"Waiting for {len(jobs) - ended} jobs. Their logs are in {executor.folder}.", flush=True)
        _slurm.wait(jobs[ended:])
        ended = len(jobs)


def _launch_locally(executor: Any, commands: Sequence[str], jobs: list[Any]) -> None:
    parallel = _env_number("PARALLEL", 1, least=1)
    shares = _share_gpus(_env_number("GPUS", 0, least=0), parallel)
    print(f"Waiting for {len(commands)} jobs. Their logs are in {executor.folder}.", flush=True)
    # The local executor has no queue, and would start every job at once.
    for start in range(0, len(commands), parallel):
        with _slurm.outside_allocation():
            for command, share in zip(commands[start : start + parallel], shares, strict=False):
                jobs.append(executor.submit(_task(command, CUDA_VISIBLE_DEVICES=share)))
        for job in jobs[start:]:
            job.wait()


def _share_gpus(each: int, n_jobs: int) -> list[str]:
    """Assign the GPUs in turn, as one ``CUDA_VISIBLE_DEVICES`` for each of the jobs that run at once."""
    if not each:
        return [""] * n_jobs
    if "CUDA_VISIBLE_DEVICES" in os.environ:
        gpus = os.environ["CUDA_VISIBLE_DEVICES"].replace(",", " ").split()
    else:
        import torch

        gpus = [str(index) for index in range(torch.cuda.device_count())]
    if each > len(gpus):
        warnings.warn(
            f"HGR_SUBMITIT_GPUS is {each}, but each job gets {len(gpus)}: no more GPUs are visible.",
            stacklevel=4,
        )
        each = len(gpus)
    return [",".join(gpus[(job * each + k) % len(gpus)] for k in range(each)) for job in range(n_jobs)]


def _task(command: str, **variables: str) -> partial[None]:
    """Return what a job runs: the command, with these environment variables."""
    # The host's commands start with a bare "python", which has to be the one that has this plugin.
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ.get("PATH", os.defpath)])
    return partial(_run_in_job, command, {"PATH": path, **variables})


def _run_in_job(command: str, variables: dict[str, str]) -> None:
    """Run the command. The host cannot resume, so first set a requeued run's old results aside."""
    from submitit.helpers import CommandFunction

    restarts = int(os.environ.get("SLURM_RESTART_COUNT", "0"))
    if restarts and (folder := _output_folder(command)):
        if (folder / "done").exists():
            print(f"The run in {folder} had finished before it was requeued.")
            return
        with suppress(FileNotFoundError):
            (folder / "results.jsonl").rename(folder / f"interrupted-{restarts}.jsonl")
    CommandFunction(["sh", "-c", command], env=os.environ | variables)()


def _output_folder(command: str) -> Path | None:
    try:
        words = shlex.split(command)
        return Path(words[words.index("--output_dir") + 1])
    except (ValueError, IndexError):  # not one of the host's commands
        return None


def _describe_failures(jobs: Sequence[Any], commands: Sequence[str]) -> str:
    """Return a report on the jobs that have ended, which is empty if they all succeeded."""
    failed = [
        f"Job {job.job_id} failed: {command}\n  Log: {job.paths.stderr}"
        for job, command in zip(jobs, commands, strict=False)
        # A killed job leaves no result, and submitit would wait for one.
        if not job.paths.result_pickle.exists() or job.exception()
    ]
    return failure_report(failed, len(jobs)) if failed else ""


def _env_text(name: str, default: str) -> str:
    return os.environ.get(f"HGR_SUBMITIT_{name}") or default


def _env_number(name: str, default: int, least: int) -> int:
    text = _env_text(name, str(default))
    if not text.isdecimal() or int(text) < least:
        raise ValueError(f"HGR_SUBMITIT_{name} must be a whole number of at least {least}; got {text!r}.")
    return int(text)


def attach(host: ModuleType) -> None:
    host.REGISTRY.setdefault("submitit", submitit_launcher)
    host.REGISTRY.setdefault("fork", fork_launcher)
