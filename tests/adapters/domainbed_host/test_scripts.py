"""The host's scripts, and our launcher."""

import math
import os
import re
import shutil
import subprocess
import sys

import pytest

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
    with pytest.warns(UserWarning, match="penalty is inactive"):
        script("train", flags + SMALL)
    assert math.isfinite(records(tmp_path)[-1]["loss"])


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


@pytest.fixture
def launch(monkeypatch, tmp_path):
    from domainbed.command_launchers import REGISTRY

    monkeypatch.chdir(tmp_path)

    def run(commands, **settings):
        for name, value in settings.items():
            monkeypatch.setenv(f"HGR_SUBMITIT_{name}", str(value))
        REGISTRY["submitit"](commands)

    return run


@pytest.mark.parametrize("cluster", ["local", "slurm"])
def test_failed_jobs_are_reported_and_the_rest_finish(launch, tmp_path, cluster):
    partition = os.environ.get("HGR_TEST_SLURM_PARTITION")
    if cluster == "slurm" and not (partition and shutil.which("sbatch")):
        pytest.skip("needs Slurm, and a partition for tests in HGR_TEST_SLURM_PARTITION")
    commands = ["echo no such file >&2; exit 3", "echo $SLURM_JOB_PARTITION > 'a b'"]
    with pytest.raises(RuntimeError, match=r"(?s)1 of 2 jobs failed.*exit 3") as raised:
        launch(commands, CLUSTER=cluster, PARTITION=partition or "", GPUS=0, CPUS=1, MINUTES=5)
    assert "no such file" in (tmp_path / str(raised.value).split("Log: ")[1]).read_text()
    assert (tmp_path / "a b").read_text().strip() == (partition if cluster == "slurm" else "")


@pytest.mark.parametrize("name, value", [("GPUS", "one"), ("MINUTES", 0), ("CLUSTER", "pbs")])
def test_bad_launcher_settings(launch, name, value):
    with pytest.raises(ValueError, match=f"HGR_SUBMITIT_{name}"):
        launch(["true"], **{"CLUSTER": "local", name: value})
