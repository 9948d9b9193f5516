"""CPU time and memory at one and ten times the usual size, and the start-up hook's cost. A process a run."""

import argparse
import re
import resource
import subprocess
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd
from scale_cases import CASES
from threadpoolctl import threadpool_limits


def peak_megabytes() -> float:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)


def measure(case: str, n_rows: int) -> dict[str, Any]:
    prepare = CASES[case][0]
    prepare(128)  # so that the case's own imports are not counted
    imported = peak_megabytes()
    job = prepare(n_rows)
    with threadpool_limits(1):
        start = time.process_time()
        job()
        seconds = time.process_time() - start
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
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cases", nargs="+", choices=CASES, default=list(CASES))
    rows = []
    for case in parser.parse_args().cases:
        for size in (CASES[case][1], 10 * CASES[case][1]):
            with ProcessPoolExecutor(1, get_context("spawn")) as pool:
                rows.append({"case": case, "rows": size} | pool.submit(measure, case, size).result())
    table = pd.DataFrame(rows)
    table["time ratio"] = table["seconds"] / table.groupby("case")["seconds"].transform("first")
    print(table.to_markdown(index=False, floatfmt=".1f"))
    cached, uncached = hook_milliseconds(True), hook_milliseconds(False)
    print(f"\nStart-up hook: {cached:.2f} ms, or {uncached:.2f} ms without cached bytecode")


if __name__ == "__main__":
    main()
