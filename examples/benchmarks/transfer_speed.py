"""The processor time to fit 20,000 rows of 2,048 ReLU features, from four sources, to ten classes."""

import time

import numpy as np
from sklearn.svm import LinearSVC
from threadpoolctl import threadpool_limits

from hgr_plugins import MCWClassifier


@threadpool_limits.wrap(1)
def main() -> None:
    random = np.random.default_rng(0)
    y = random.integers(10, size=22_000)
    factors = 0.4 * random.normal(size=(10, 64))[y] + random.normal(size=(len(y), 64))
    x = factors @ random.normal(size=(64, 2048)) / 8 + random.normal(size=(len(y), 2048))
    x = x.clip(min=0).astype(np.float32)
    for model in (MCWClassifier(source_sizes=[512] * 4), LinearSVC()):
        start = time.process_time()
        model.fit(x[:20_000], y[:20_000])
        seconds = time.process_time() - start
        print(f"{type(model).__name__}: {seconds:.1f} s, accuracy {model.score(x[20_000:], y[20_000:]):.3f}")


if __name__ == "__main__":
    main()
