"""Write the files that a format version's folder lacks, with the code of that version's commit.

    PYTHONPATH=CHECKOUT:CHECKOUT/adapters:tests/stubs python tests/stored/record.py v2

A file that exists stands for users' files, and is never replaced.
"""

import pickle
import sys
import warnings
from importlib import metadata
from pathlib import Path

import numpy as np

import interface
import programs

LIBRARIES = ("aif360", "numpy", "pandas", "pytorch-ood", "scikit-learn", "scipy", "torch")


def stored(program):
    model = pickle.dumps(eval(program.make, programs.namespace()))
    result = eval(program.use, programs.namespace() | {"model": pickle.loads(model)})
    return pickle.dumps({"model": model, "expected": np.asarray(result, float).tolist()})


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    folder = Path(__file__).with_name(sys.argv[1])
    folder.mkdir(exist_ok=True)
    texts = {
        "paths.txt": "\n".join(interface.paths()) + "\n",
        "versions.txt": "".join(f"{name}=={metadata.version(name).split('+')[0]}\n" for name in LIBRARIES),
    }
    for name, text in texts.items():
        if not (folder / name).exists():
            (folder / name).write_text(text)
    for name, program in programs.PROGRAMS.items():
        if not (path := folder / f"{name}.pkl").exists():
            path.write_bytes(stored(program))
