"""A launcher for DomainBed's sweeps that imports the libraries once, and forks a process for each run."""

import multiprocessing
import runpy
import shlex
import sys
from collections.abc import Sequence

# Every optimiser imports torch._dynamo when it is made.
_PRELOADED = ["domainbed.algorithms", "domainbed.datasets", "torch._dynamo"]


def fork_launcher(commands: Sequence[str]) -> None:
    """Run the sweep's ``python -m`` commands one after another, and report those that failed."""
    for command in commands:
        if shlex.split(command)[:2] != ["python", "-m"]:
            raise ValueError(
                f"The fork launcher runs only commands that start with 'python -m'; got {command}."
            )
    # The server has run nothing but imports, so it is safe to fork even where the sweep's own process is not.
    context, failed = multiprocessing.get_context("forkserver"), []
    context.set_forkserver_preload(_PRELOADED)
    for command in commands:
        process = context.Process(target=_run_module, args=shlex.split(command)[2:])
        process.start()
        process.join()
        if process.exitcode:
            failed.append(f"Failed with exit status {process.exitcode}: {command}")
    if failed:
        raise RuntimeError(failure_report(failed, len(commands)))


def failure_report(failed: Sequence[str], n_jobs: int) -> str:
    advice = "Run the sweep with delete_incomplete, then launch it again."
    return "\n".join([f"{len(failed)} of {n_jobs} jobs failed. {advice}", *failed])


def _run_module(*words: str) -> None:
    sys.argv = list(words)
    runpy.run_module(words[0], run_name="__main__", alter_sys=True)
