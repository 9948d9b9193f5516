"""Each command in DomainBed's README does the same with the hook on and off, but lists our algorithms."""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

import pytest

import hgr_domainbed

pytestmark = pytest.mark.end_to_end

OURS = r"HGRSufficiency|HGRSeparation|MISufficiency|EIIL|MCW"
# Later flags override the README's own.
ADDED = {
    "train": """--dataset Debug28 --steps 2 --hparams '{"batch_size": 8}'""",
    "sweep": "--command_launcher dummy --n_hparams 1 --n_trials 1",
    "collect_results": "--input_dir=domainbed/misc/test_sweep_data",
}


class Done(NamedTuple):
    command: str
    status: int
    printed: str


def readme_commands(checkout):
    """Return the variables and the words after ``python -m`` of each command, in a block or in a sentence."""
    text = (checkout / "README.md").read_text(encoding="utf-8").replace("\\\n", " ")
    commands = []
    for variable, line in re.findall(r"(?:(\w+=\S+) )?python3? -m ([^`\n]+)", text):
        module, *words = line.split()
        if module.endswith("sweep") and len(words) == 1:  # it is to get the last sweep's flags
            line += " " + shlex.join(commands[-1][1][2:])
        elif "--datasets" in words:  # the sweep of everything only lists its 7,000 jobs, and makes no folders
            line += " --skip_confirmation"
        line += " " + ADDED.get(module.rpartition(".")[2], "")
        if module == "unittest":  # of the rest, some train for minutes, and none reads a list that we extend
            line += " -v -k TestDatasets" if variable else " -v -k _ERM -k TestAlgorithms -k test_make_args"
        variables = dict([variable.replace("/my/", "my/").split("=")] if variable else [])
        commands.append((variables, shlex.split(line.replace("/my/", "my/"))))
    assert len(commands) == text.count(" -m ") >= 9
    return commands


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    """Each runs in its own copy of the host, since the commands write there."""
    checkout, both = hgr_domainbed.find_checkout(), []
    commands = readme_commands(checkout)
    for switch in "10":
        folder = tmp_path_factory.mktemp("readme")
        shutil.copytree(
            checkout / "domainbed", folder / "domainbed", ignore=shutil.ignore_patterns("results")
        )
        variables = {"HGR_PLUGINS_AUTOREGISTER": switch, "CUDA_VISIBLE_DEVICES": "", "TQDM_DISABLE": "1"}
        variables |= {"TORCH_HOME": str(folder), "PYTHONHASHSEED": "0"}
        driver = [sys.executable, Path(__file__).with_name("run_commands.py"), json.dumps(commands)]
        ran = subprocess.run(driver, cwd=folder, env=os.environ | variables, capture_output=True, text=True)
        assert ran.returncode == 0, ran.stderr
        done = [Done("import", 0, ran.stderr)]
        for number, (command, status) in enumerate(zip(commands, ran.stdout.split(), strict=True)):
            done.append(Done(shlex.join(command[1]), int(status), (folder / f"{number}.txt").read_text()))
        both.append((folder, [one._replace(printed=one.printed.replace(str(folder), "")) for one in done]))
    return both


def pairs(runs, word):
    found = [(on, off) for on, off in zip(runs[0][1], runs[1][1], strict=True) if word in on.command]
    assert found
    return found


@pytest.mark.parametrize(
    "word, shown",
    [("import", ""), ("download", "would download https"), ("collect_results", "Dataset: VLCS")],
)
def test_the_same_is_printed(runs, word, shown):
    for on, off in pairs(runs, word):
        assert on == off and shown in on.printed


def test_training_gives_the_same_model(runs, records):
    import torch

    assert [one.status for one in pairs(runs, "scripts.train")[0]] == [0, 0]
    folders = [folder / "train_output" for folder, _ in runs]
    on, off = ([row | {"step_time": 0} for row in records(folder)] for folder in folders)
    assert on == off and on[-1]["args"]["algorithm"] == "IGA"
    weights = (torch.load(folder / "model.pkl")["model_dict"] for folder in folders)
    torch.testing.assert_close(*weights, rtol=0, atol=0)


def test_sweeps_differ_only_by_our_algorithms(runs):
    def others(done):
        lines = (line for line in done.printed.splitlines() if not re.search(OURS, line))
        return sorted(re.sub(r"\d+(?= (jobs|done|incomplete|not launched))", "", line) for line in lines)

    for on, off in pairs(runs, "scripts.sweep"):
        assert (on.status, off.status) == (0, 0), on.printed[-2000:]
        assert others(on) == others(off) and "RotatedMNIST" in on.printed
        assert bool(re.search(OURS, on.printed)) == ("--algorithms" not in on.command)
        assert not re.search(OURS, off.printed)
    ends = [on.printed.splitlines()[-1] for on, _ in pairs(runs, "--datasets")]
    assert ends == ["Launched 62 jobs!", "Deleted 62 jobs!", "Launched 62 jobs!"]


def test_the_hosts_tests_end_alike(runs):
    def outcomes(done):
        found = re.findall(r"^(test_\w+) \(.*?\.\.\. .*?(ok|ERROR|FAIL|skipped)\b", done.printed, re.M | re.S)
        return {(re.sub(r"_\d+", "", name), outcome) for name, outcome in found}

    for on, off in pairs(runs, "unittest"):
        assert on.status == off.status and outcomes(on) == outcomes(off) != set()
