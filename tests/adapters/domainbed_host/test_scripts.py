"""The host's scripts."""

import math
import os
import re
import subprocess
import sys

import pytest

pytestmark = pytest.mark.end_to_end

SMALL = ["--steps", 2, "--hparams", '{"batch_size": 8, "hgr_search_rows": 16}']


def test_the_literal_command_finds_the_host_and_its_data(mnist, records, tmp_path):
    done = subprocess.run(
        [sys.executable, "-m", "domainbed.scripts.train", "--algorithm", "HGRSufficiency", "--steps", "2"],
        cwd=tmp_path,
        env=os.environ | {"HGR_DATA_DIR": str(mnist(300))},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout + done.stderr
    last = records(tmp_path / "train_output")[-1]
    assert (last["args"]["dataset"], last["args"]["data_dir"], last["step"]) == ("RotatedMNIST", None, 1)
    assert (tmp_path / "train_output/model.pkl").exists()
    assert "found no shortcut" in done.stdout  # however short, a run does not end before its search


@pytest.mark.slow
def test_one_training_domain(script, records, tmp_path):
    flags = [
        "--algorithm",
        "HGRSufficiency",
        "--dataset",
        "Debug28",
        "--test_envs",
        0,
        1,
        "--output_dir",
        tmp_path,
    ]
    assert "penalty is inactive" in script("train", flags + SMALL)
    assert math.isfinite(records(tmp_path)[-1]["loss"])


@pytest.mark.slow
def test_a_sweep_fills_the_hosts_tables(script, mnist, tmp_path):
    flags = "launch --algorithms HGRSufficiency --datasets ColoredMNIST4 --n_hparams_from 1 --n_hparams 2"
    flags += " --n_trials 1 --single_test_envs --skip_confirmation --command_launcher submitit"
    local = {
        "HGR_SUBMITIT_CLUSTER": "local",
        "HGR_SUBMITIT_PARALLEL": "2",
        "HGR_SUBMITIT_LOGS": str(tmp_path / "logs"),
    }
    folder = tmp_path / "sweep"
    # No "python" on this PATH has the plugin.
    script(
        "sweep",
        [*flags.split(), *SMALL, "--data_dir", mnist(100), "--output_dir", folder],
        PATH=os.defpath,
        **local,
    )

    rows = re.findall(
        r"^HGRSufficiency +(.*)", script("collect_results", ["--input_dir", folder]), re.MULTILINE
    )
    training_domain, _, leave_one_out, _, oracle, _ = rows
    assert training_domain.count("+/-") == oracle.count("+/-") == 4
    assert leave_one_out.split() == ["X"] * 5
    flags = "--dataset ColoredMNIST4 --algorithm HGRSufficiency --test_env 3 --input_dir"
    assert "hgr_critic_width" in script("list_top_hparams", [*flags.split(), folder])
