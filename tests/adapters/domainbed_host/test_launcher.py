"""Our launcher: on the local executor, on stand-ins for Slurm's commands, and on Slurm itself."""

import os
import shlex
import shutil
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

pytestmark = pytest.mark.end_to_end

# The jobs run only when the launcher asks after them, so that no test depends on timing. Each question to
# squeue or sacct takes one word from the file "events"; without any, the queued jobs run to their end.
STAND_IN = r"""#!/bin/sh
run() {
    for job in $(cat queue); do
        id=${job%_*}; array=
        case $job in *_*) array="SLURM_ARRAY_JOB_ID=$id SLURM_ARRAY_TASK_ID=${job#*_}";; esac
        restarts=$(grep -c requeue past)
        env -i SLURM_JOB_ID=$id SLURM_RESTART_COUNT=$restarts $array sh $id.sh >> jobs.log 2>&1
    done
}
case ${0##*/} in
srun)
    shift 5; exec "$@";;
sbatch)
    if [ -e refuse ]; then cat refuse >&2; exit 1; fi
    if [ -e limit ] && [ -s queue ]; then echo QOSMaxSubmitJobPerUserLimit >&2; exit 1; fi
    id=$$
    { export -p; cat "$1"; } > $id.sh
    last=$(sed -n 's/^#SBATCH --array=0-\([0-9]*\).*/\1/p' "$1")
    if [ "$last" ]; then seq -f "${id}_%g" 0 $last; else echo $id; fi >> queue
    echo "Submitted batch job $id";;
*)
    jobs=$(cat queue); event=$(head -n 1 events); rest=$(tail -n +2 events); echo "$rest" > events
    case $event in
        outage) echo "Unable to contact slurm controller" >&2; exit 1;;
        suspend) state=SUSPENDED;;
        requeue) run; state=PENDING;;
        cancel) state=CANCELLED; : > queue;;
        close) run; state=COMPLETED; : > queue; echo "Partition is inactive" > refuse;;
        *) run; state=COMPLETED; : > queue;;
    esac
    echo $event >> past
    if [ ${0##*/} = sacct ]; then
        echo "JobID|State"; for job in $jobs; do echo "$job|$state"; done
    elif [ -z "$SQUEUE_STATES" ]; then
        cut -d _ -f 1 queue
    fi;;
esac
"""


def train(folder, body="echo row >> results.jsonl; touch done"):
    """Make a run's folder and return a command for it, as the host's sweep does."""
    Path(folder).mkdir()
    script = shlex.quote(f'cd "$1"; {body}')
    return f"sh -c {script} --output_dir {shlex.quote(folder)}"


def read(path):
    return Path(path).read_text().split()


@pytest.fixture
def launch(monkeypatch, tmp_path):
    from domainbed.command_launchers import REGISTRY

    monkeypatch.chdir(tmp_path)

    def run(commands, **settings):
        for name, value in settings.items():
            monkeypatch.setenv(f"HGR_SUBMITIT_{name}", str(value))
        REGISTRY["submitit"](commands)

    return run


@pytest.fixture
def events(monkeypatch, tmp_path):
    """Put the stand-ins on PATH, and return a function that says what will befall the jobs."""
    from submitit import SlurmJob

    (tmp_path / "bin").mkdir()
    for name in ("sbatch", "srun", "squeue", "sacct"):
        (tmp_path / "bin" / name).write_text(STAND_IN)
        (tmp_path / "bin" / name).chmod(0o755)
    for name in ("queue", "events", "past"):
        (tmp_path / name).touch()
    monkeypatch.setenv("PATH", str(tmp_path / "bin"), prepend=os.pathsep)
    monkeypatch.setattr(time, "sleep", lambda seconds, sleep=time.sleep: sleep(seconds / 100))
    monkeypatch.setattr(SlurmJob, "watcher", type(SlurmJob.watcher)(delay_s=0))
    monkeypatch.setattr(SlurmJob, "_results_timeout_s", 0)
    return lambda *words: (tmp_path / "events").write_text("\n".join(words))


@pytest.fixture
def partition(monkeypatch):
    name = os.environ.get("HGR_TEST_SLURM_PARTITION")
    if not (name and shutil.which("sbatch")):
        pytest.skip("needs Slurm, and a partition for tests in HGR_TEST_SLURM_PARTITION")
    for setting, value in {"PARTITION": name, "GPUS": "0", "CPUS": "1", "MINUTES": "10"}.items():
        monkeypatch.setenv(f"HGR_SUBMITIT_{setting}", value)
    return name


@pytest.mark.parametrize("cluster", ["local", "slurm"])
def test_failed_jobs_are_reported_and_the_rest_finish(launch, request, tmp_path, cluster):
    partition = request.getfixturevalue("partition") if cluster == "slurm" else ""
    commands = ["echo no such file >&2; exit 3", "echo $SLURM_JOB_PARTITION > 'a b'"]
    with pytest.raises(RuntimeError, match=r"(?s)1 of 2 jobs failed.*exit 3") as raised:
        launch(commands, CLUSTER=cluster, PARTITION=partition, GPUS=0, CPUS=1, MINUTES=5)
    assert "no such file" in (tmp_path / str(raised.value).split("Log: ")[1]).read_text()
    assert (tmp_path / "a b").read_text().strip() == partition


@pytest.mark.parametrize("name, value", [("GPUS", "one"), ("MINUTES", 0), ("CLUSTER", "pbs")])
def test_bad_launcher_settings(launch, name, value):
    with pytest.raises(ValueError, match=f"HGR_SUBMITIT_{name}"):
        launch([train("run")], **{"CLUSTER": "local", name: value})
    assert not Path("run").exists()


def test_a_suspended_job_is_waited_for(launch, events, monkeypatch):
    monkeypatch.setenv("SQUEUE_STATES", "RUNNING")
    events("suspend", "outage", "suspend")
    launch([train("run")])
    assert Path("run/done").exists()


def test_a_requeued_run_starts_afresh_unless_it_had_finished(launch, events):
    events("requeue")
    cut_short = "echo $SLURM_RESTART_COUNT >> results.jsonl; [ $SLURM_RESTART_COUNT = 1 ] || kill $$"
    launch([train("cut short", cut_short), train("finished")])
    assert read("cut short/results.jsonl") == ["1"]
    assert read("cut short/interrupted-1.jsonl") == ["0"]
    assert read("finished/results.jsonl") == ["row"]


def test_a_job_that_leaves_no_result_has_failed(launch, events):
    events("cancel")
    with pytest.raises(RuntimeError, match="1 of 1 jobs failed"):
        launch([train("run")])


def test_a_refusal_frees_the_empty_folders(launch, events):
    from submitit.core.utils import FailedJobError

    Path("refuse").write_text("Invalid account")
    commands = [train("new"), train("used"), "echo \"it's no run\" # it's true"]
    Path("used/results.jsonl").write_text("row")
    with pytest.raises(FailedJobError, match="Invalid account"):
        launch(commands)
    assert not Path("new").exists()
    assert read("used/results.jsonl") == ["row"]


def test_refused_jobs_are_submitted_again_once_there_is_room(launch, events):
    Path("limit").touch()
    events("", "close")
    commands = [train("a"), train("b", "touch out.txt; exit 3"), train("c")]
    report = r"(?s)refused 1 of 3 jobs: Partition is inactive.*1 of 2 jobs failed.*exit 3"
    with pytest.raises(RuntimeError, match=report):
        launch(commands, ARRAY_SIZE=1)
    assert read("a/results.jsonl") == ["row"]
    assert Path("b/out.txt").exists()
    assert not Path("c").exists()


@pytest.mark.parametrize("cluster", ["local", "slurm"])
def test_jobs_inherit_the_clients_settings_and_not_the_allocation(launch, events, monkeypatch, cluster):
    allocation = ["SLURM_JOB_ID", "SLURM_MEM_PER_CPU", "SRUN_CPUS_PER_TASK", "CUDA_VISIBLE_DEVICES"]
    client = ["SLURM_CONF", "SBATCH_ACCOUNT"]
    for name in allocation + client:
        monkeypatch.setenv(name, "parent")
    launch(["env > seen"], CLUSTER=cluster)
    assert [name for name in allocation + client if f"{name}=parent" in read("seen")] == client
    assert all(os.environ[name] == "parent" for name in allocation + client)


def test_outside_an_allocation_slurms_variables_are_the_users(launch, events, monkeypatch):
    monkeypatch.delenv("SLURM_JOB_ID", raising=False)
    monkeypatch.setenv("SLURM_CPU_BIND", "none")
    launch(["echo $SLURM_CPU_BIND > seen"])
    assert read("seen") == ["none"]


@pytest.mark.parametrize(
    "visible, each, expected",
    [("3,GPU-5f,", 1, ["3", "GPU-5f", "3"]), (None, 2, ["0,1", "2,3"])],
)
def test_local_jobs_share_out_the_visible_gpus(launch, monkeypatch, visible, each, expected):
    monkeypatch.setattr("torch.cuda.device_count", lambda: 4)
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    if visible:
        monkeypatch.setenv("CUDA_VISIBLE_DEVICES", visible)
    commands = [f"echo $CUDA_VISIBLE_DEVICES > {job}" for job in range(len(expected))]
    launch(commands, CLUSTER="local", GPUS=each, PARALLEL=3)
    assert [read(str(job))[0] for job in range(len(expected))] == expected


def test_hidden_gpus_stay_hidden(launch, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    with pytest.warns(UserWarning, match="HGR_SUBMITIT_GPUS is 1, but each job gets 0"):
        launch(["echo $CUDA_VISIBLE_DEVICES > seen"], CLUSTER="local", GPUS=1)
    assert read("seen") == []


def scontrol(*words):
    return subprocess.run(["scontrol", *words], capture_output=True, text=True)


@pytest.fixture
def running(launch, partition):
    """Start a run on Slurm that lasts until the file "go" exists. Give its job's id and the launch."""
    body = "echo row >> results.jsonl; echo $SLURM_JOB_ID > new; mv new id"
    body += "; until [ -e ../go ]; do sleep 1; done; touch done"
    with ThreadPoolExecutor() as pool:
        launched = pool.submit(launch, [train("run", body)])
        while not (Path("run/id").exists() or launched.done()):
            time.sleep(0.2)
        yield read("run/id")[0], launched
        Path("go").touch()


def test_slurm_suspends_a_job(running):
    job, launched = running
    if (answer := scontrol("suspend", job)).returncode:
        pytest.skip(f"needs the right to suspend a job: {answer.stderr}")
    time.sleep(30)  # long enough for a launcher that takes a suspension for the end to give up
    scontrol("resume", job).check_returncode()
    Path("go").touch()
    launched.result()
    assert Path("run/done").exists()


def test_slurm_requeues_a_job(running):
    job, launched = running
    scontrol("requeue", job).check_returncode()
    while "JobState=PENDING" not in scontrol("show", "job", job).stdout:
        time.sleep(0.2)
    Path("go").touch()
    scontrol("update", f"JobId={job}", "StartTime=now")  # spares the two minutes that Slurm would wait
    launched.result()
    assert read("run/results.jsonl") == read("run/interrupted-1.jsonl") == ["row"]


def test_slurm_refuses_a_job(launch, partition):
    with pytest.raises(RuntimeError, match="(?i)invalid partition"):
        launch([train("run")], PARTITION=f"not-{partition}")
    assert not Path("run").exists()


def test_a_sweep_inside_a_slurm_job(partition, tmp_path):
    code = "from hgr_domainbed._launcher import submitit_launcher as launch; launch(['env > seen'])"
    parent = ["sbatch", "--wait", f"--partition={partition}", "--time=10", "--array=7"]
    subprocess.run([*parent, "--wrap", shlex.join([sys.executable, "-c", code])], cwd=tmp_path, check=True)
    assert "SLURM_ARRAY_TASK_ID=7" not in read(tmp_path / "seen")
