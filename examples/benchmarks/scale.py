"""Time and memory on large inputs, and the cost of the start-up hook. Each case has a process of its own."""

import re
import resource
import subprocess
import sys
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from hgr_plugins import FairClassifier, ModalDecomposition, maximal_correlation
from hgr_plugins.datasets import load_adult

Job = Callable[[], Any]


def pairs(n_rows: int) -> Job:
    x, noise = np.random.default_rng(0).normal(size=(2, n_rows))
    return partial(maximal_correlation, x, x**2 + noise)


def categories(n_rows: int) -> Job:
    random = np.random.default_rng(0)
    x = random.integers(100_000, size=n_rows)
    y = (x + random.integers(300, size=n_rows)) % 1000
    return partial(ModalDecomposition(5).fit, x, y)


def adult(n_rows: int) -> Job:
    """Resample Adult. Copies of a row delay early stopping, so this is slower than Adult itself."""
    X, y = load_adult()
    rows = np.random.default_rng(0).integers(len(X), size=n_rows)
    X, y = X.iloc[rows], y.iloc[rows]
    return partial(FairClassifier().fit, X.drop(columns="sex"), y, X["sex"])


def peak_megabytes() -> float:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)


def measure(prepare: Callable[[int], Job], n_rows: int) -> dict[str, Any]:
    imported = peak_megabytes()
    job = prepare(n_rows)
    with threadpool_limits(1):
        start = time.perf_counter()
        job()
        seconds = time.perf_counter() - start
    peak = peak_megabytes()
    return {"seconds": seconds, "peak MB": peak, "MB above imports": peak - imported}


def hook_milliseconds(bytecode: bool) -> float:
    """Return the median over 21 starts, with the hook's bytecode cached or compiled anew each time."""
    with TemporaryDirectory() as cache:
        options = ["-E", "-X", "importtime", "-X", f"pycache_prefix={cache}", *([] if bytecode else ["-B"])]
        logs = [
            subprocess.run([sys.executable, *options, "-c", "pass"], capture_output=True, text=True).stderr
            for _ in range(21)
        ]
    return float(np.median([int(re.findall(r"(\d+) \| +hgr_autoregister\n", log)[0]) for log in logs])) / 1000


def main() -> None:
    rows = []
    for prepare, n_rows in ((pairs, 100_000), (categories, 1_000_000), (adult, 48_842)):
        for size in (n_rows, 10 * n_rows):
            with ProcessPoolExecutor(1, get_context("spawn")) as pool:
                rows.append(
                    {"case": prepare.__name__, "rows": size} | pool.submit(measure, prepare, size).result()
                )
    table = pd.DataFrame(rows)
    for name, column in (("time ratio", "seconds"), ("memory ratio", "MB above imports")):
        table[name] = table[column] / table.groupby("case")[column].transform("first")
    print(table.to_markdown(index=False, floatfmt=".1f"))
    cached, uncached = hook_milliseconds(True), hook_milliseconds(False)
    print(f"\nStart-up hook: {cached:.2f} ms, or {uncached:.2f} ms without cached bytecode")


if __name__ == "__main__":
    main()
