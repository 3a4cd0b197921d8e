import errno
import hashlib
import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest
from pytest import approx  # noqa: PT013

import tupleflow
from tupleflow.experiments.config.composer import Composer
from tupleflow.sim.output.result import SpooledTable


def test_default_run_prints_a_verdict_and_writes_its_folder(cli):
    status, out, _ = cli("report=true", "duration=5")
    folder = Path(out.split("Written to ")[1].strip())
    assert status == 0
    assert out.startswith("Keeps up")
    assert folder.parent == Path("results/runs")
    wanted = {"summary.json", "nodes.csv", "edges.csv", "flows.csv", "timeline.csv", "report.html"}
    assert wanted <= {file.name for file in folder.iterdir()}
    saved, again = tupleflow.load(folder), tupleflow.run("duration=5")
    assert saved.summary | {"cpu_s": 0} == again.summary | {"cpu_s": 0}
    pd.testing.assert_series_equal(saved.nodes["ror"], again.nodes["ror"])


def test_default_folders_differ_within_one_second():
    assert len({Composer([], sweeping=False).folder() for _ in range(2)}) == 2


def test_a_result_records_what_it_rests_on_and_can_be_repeated(cli, desk):
    cli("topology.path=job.yaml", "seed=7", "duration=2", "hydra.run.dir=a")
    record = json.loads((desk / "a/run.json").read_text())
    assert record["seed"] == 7
    assert record["versions"]["tupleflow"] == tupleflow.__version__
    assert record["inputs"] == {
        "job.yaml": hashlib.sha256(Path("job.yaml").read_bytes()).hexdigest()
    }
    assert cli("--config-path", "a/.hydra", "hydra.run.dir=b")[0] == 0
    assert tupleflow.load("a").summary["hops"] == tupleflow.load("b").summary["hops"]


def test_table2_by_arithmetic_and_by_simulation(cli):
    status, out, _ = cli("-m", "experiment=table2", "duration=200", "hydra.sweep.dir=out")
    assert status == 0
    assert re.search(r"fluid +2 +4 +60\.0% +18\.7%", out)
    for engine, rows in tupleflow.load("out").groupby("engine"):
        error = 0.0006 if engine == "fluid" else 0.005
        assert rows["flows_accepted"].tolist() == [5, 5, 4]
        assert rows["node_ror"].tolist() == approx([0.25, 0.417, 0.6], abs=error)
        assert rows["edge_ror"].tolist() == approx([0.083, 0.133, 0.187], abs=error)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("+rate=3", "did you mean 'workload.rate'"),
        ("+workload.rat=3", "unknown key 'workload.rat'"),
        ("workload=sources workload.count=2", "is a key of workload=flows"),
        ("+routing.maxror=1", "did you mean 'max_ror'"),
        ("+retry.timeot=1", "unknown key 'retry.timeot'"),
        ("topology=layered +topology.widht=3", "did you mean 'width'"),
        ("topology.path=job.yaml +topology.colour=3", "topology.colour"),
        ("+task.p99=1", "unknown key 'task.p99'"),
        ("workload.rate=abc", "workload.rate"),
        ("routing=lbrr", "did you mean 'lbr'"),
        ("routing=custom", "routing._target_ needs a value"),
        ("routing=own.broken", "own.py, line 15: ZeroDivisionError"),
        ("routing=own.Nothing", "Nothing"),
        ("topology=file", "topology.path needs a value"),
        ("topology.path=absent.json", "absent.json"),
        ("+set.v4.capacity=0", "capacity must be a number"),
        ("topology=job.yaml", "write topology.path=job.yaml"),
        ("topology.path=", "topology.path is empty"),
        ("buffer=null", "buffer cannot be null"),
        ("buffer=1.5", "buffer must be a whole number, not 1.5"),
        ("load=high", "load must be a number, not 'high'"),
        ("report=maybe", "report must be true or false"),
        ("failures=v4", "failures must be a list"),
        ("N=1,2", "add -m"),
        ("-m load=range(1,1000000000000)", "1,000,000"),
        ("-m topology.path=absent.json seed=1,2", "absent.json"),
        ("hydra.run.dir=job.yaml/out", "cannot write"),
        ("--sweep", "unknown option"),
    ],
)
def test_bad_input_is_one_line_and_leaves_nothing(cli, desk, arguments, cause):
    status, out, err = cli(*arguments.split())
    assert (status, out) == (1, "")
    assert cause in err
    assert len(err.splitlines()) == 1
    assert not list(desk.glob("results/runs/*"))


def test_a_job_file_past_a_limit_is_not_read_to_its_end(cli, desk):
    (desk / "deep.yaml").write_text("operators: " + "[" * 1_000_000)
    status, _, err = cli("topology.path=deep.yaml")
    assert (status, "limit of 20 levels" in err) == (1, True)


@pytest.mark.parametrize("name", ["données.yaml", "job (1).yaml", "dt=2024/it's, ${x}.yaml"])
def test_paths_are_taken_as_typed(cli, desk, name):
    (desk / name).parent.mkdir(exist_ok=True)
    shutil.copy("job.yaml", name)
    assert cli(f"topology.path={name}", "engine=fluid", "hydra.run.dir=ré sultat (1)")[0] == 0
    assert tupleflow.load("ré sultat (1)").summary["throughput"] == approx(1200)


def test_a_full_disk_keeps_the_earlier_result_and_leaves_no_other(cli, desk, monkeypatch):
    cli("engine=fluid", "hydra.run.dir=old")
    before = {file: file.read_bytes() for file in desk.glob("old/*.*") if file.is_file()}

    def full(self, rows):
        self.path.write_text("name,")
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(SpooledTable, "append", full)
    for folder in ("old", "new"):
        status, _, err = cli("engine=fluid", "N=2", f"hydra.run.dir={folder}")
        assert (status, "No space left" in err) == (1, True)
    assert {file: file.read_bytes() for file in before} == before
    assert not [*desk.glob("new"), *desk.glob("**/.partial*")]


def test_a_new_result_replaces_the_old_one_and_nothing_else(cli, desk):
    cli("topology.path=job.yaml", "engine=fluid", "hydra.run.dir=.")
    assert (desk / "operators.csv").exists()
    cli("engine=fluid", "hydra.run.dir=.")
    assert not (desk / "operators.csv").exists()
    assert (desk / "job.yaml").exists()


def test_a_result_never_replaces_its_input(cli, desk):
    (desk / "edges.csv").write_text("source,target,capacity\na,b,1000\n")
    status, _, err = cli("topology.path=edges.csv", "engine=fluid", "hydra.run.dir=.")
    assert (status, "would replace its input" in err) == (1, True)
    assert (desk / "edges.csv").read_text().endswith("a,b,1000\n")


def test_replications_give_means_with_intervals(cli):
    _, out, _ = cli("replications=4", "duration=3", "hydra.run.dir=out")
    result = tupleflow.load("out")
    assert "±" in out
    assert result.runs["latency_mean"].nunique() == 4
    assert result.summary["latency_mean"] == approx(result.runs["latency_mean"].mean())


def test_a_terminal_may_lack_a_letter(desk):
    (desk / "net.csv").write_text("source,target,capacity\nZürich,b,900\n", encoding="utf-8")
    arguments = ["topology.path=net.csv", "engine=fluid", "report=false"]
    done = subprocess.run(
        [sys.executable, "-m", "tupleflow.experiments", *arguments],
        env=os.environ | {"PYTHONIOENCODING": "ascii"},
        capture_output=True,
        check=True,
    )
    assert b"Z?rich -> b" in done.stdout


def test_help_names_every_key(cli):
    _, out, _ = cli("--help")
    config = next(Composer([], sweeping=False).points()).config
    keys = {
        *config,
        *(key for value in config.values() if isinstance(value, dict) for key in value),
    }
    assert {key for key in keys if not re.search(rf"\b{key}\b", out)} == set()


@pytest.mark.parametrize("option", ["--version", "--help"])
def test_a_reader_that_has_gone_is_no_error_to_print(option):
    reading, writing = os.pipe()
    os.close(reading)
    arguments = [sys.executable, "-m", "tupleflow.experiments", option]
    done = subprocess.run(arguments, stdout=writing, stderr=subprocess.PIPE, check=False)
    os.close(writing)
    assert (done.returncode, done.stderr) == (141, b"")
