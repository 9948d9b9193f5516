"""What we need of a DomainBed. A fork or an old version that lacks any of it is left as it is.

The files are read and not imported, so the answer is the same for every module of the host, before any of
them is changed, and whether or not a fork's own requirements are installed.
"""

import ast
import warnings
from functools import cache
from pathlib import Path

# Each file's names that we use or extend. A function is given with the parameters that we pass to it.
_NEEDED = {
    "algorithms.py": ["ALGORITHMS", "Algorithm"],
    "command_launchers.py": ["REGISTRY"],
    "datasets.py": ["DATASETS", "ColoredMNIST", "MultipleDomainDataset", "MultipleEnvironmentMNIST"],
    "hparams_registry.py": [
        "_hparams(algorithm, dataset, random_seed)",
        "default_hparams(algorithm, dataset)",
    ],
    "networks.py": [
        "Featurizer(input_shape, hparams)",
        "Classifier(in_features, out_features, is_nonlinear)",
    ],
    "lib/misc.py": ["Tee", "seed_hash"],
    "lib/reporting.py": ["load_records(path)"],
}


@cache
def why_incompatible(checkout: Path) -> str | None:
    """Return a message on what the DomainBed in this folder lacks, or None if it has all that we need."""
    lacking = []
    for name, needed in _NEEDED.items():
        if not (file := checkout / "domainbed" / name).is_file():
            lacking.append(name)
            continue
        defined = _definitions(file)
        lacking += [f"{one} in {name}" for one in needed if one not in defined]
    if not lacking:
        return None
    return (
        f"The DomainBed in {checkout} is left untouched, because it lacks {'; '.join(lacking)}. "
        "Our algorithms need the layout of facebookresearch/DomainBed since March 2021."
    )


def _definitions(file: Path) -> set[str]:
    """Return the names that a file defines, and each way in which its functions can be called."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # Python reports an invalid escape itself, when it compiles the file
        try:
            tree = ast.parse(file.read_bytes())
        except SyntaxError:
            return set()
    found = set()
    for node in tree.body:
        if isinstance(node, ast.FunctionDef):
            names = [one.arg for one in node.args.args]
            counts = range(len(names) - len(node.args.defaults), len(names) + 1)
            found |= {node.name, *(f"{node.name}({', '.join(names[:count])})" for count in counts)}
        elif isinstance(node, ast.ClassDef):
            found.add(node.name)
        elif isinstance(node, ast.Assign | ast.AnnAssign):
            found |= set(map(ast.unparse, node.targets if isinstance(node, ast.Assign) else [node.target]))
    return found
