import json
from pathlib import Path

import pytest

import tupleflow
from tupleflow.experiments import flink_validation
from tupleflow.models.job import Job
from tupleflow.models.readers import flink

RECORDING = Path(flink.__file__).with_name("recording")
FLUID = ("topology=flink_example", "engine=fluid")


def test_both_ends_are_shown_only_when_parallelism_changes():
    assert "hot_key_max_ror" not in tupleflow.run(*FLUID).summary
    summary = tupleflow.run(
        *FLUID, "+set.count.parallelism=64", "+set.flatmap.parallelism=64"
    ).summary
    count = flink.example().operators["count"]
    shares, load = count["keys"]["shares"], 150 / count["capacity"]
    assert summary["max_ror"] == pytest.approx(load * max(shares) / 16, rel=0.01)
    hot = max(shares) - min(shares) * 15 / 16
    assert summary["hot_key_max_ror"] == pytest.approx(load * hot, rel=0.01)
    assert "hot keys" in summary["verdict"]


def test_a_user_who_knows_the_keys_gets_one_end():
    known = ("+set.count.parallelism=8", "+set.count.keys.hot_key=false")
    assert "hot_key_max_ror" not in tupleflow.run(*FLUID, *known).summary


def test_the_derived_job_file_repeats_the_run(tmp_path):
    usual = ("experiment=job", "engine=fluid", "report=false")
    given = (f"topology.path={RECORDING}", "+set.flatmap.parallelism=1")
    tupleflow.run(*usual, *given, f"hydra.run.dir={tmp_path}")
    assert Job.load(tmp_path / "job.yaml").parallelism["flatmap"] == 1
    again = tupleflow.run(*usual, f"topology.path={tmp_path / 'job.yaml'}").summary
    assert again["lbr"] == json.loads((tmp_path / "summary.json").read_text())["lbr"]


@pytest.mark.parametrize("light", ["job1-30pct", "job2-light"])
def test_a_light_recording_predicts_the_others(shared_data, light):
    runs = shared_data / "flink-runs"
    job, others = flink.from_folder(runs / light), sorted(runs.glob(f"{light[:4]}-*"))
    assert len(others) > 2
    for folder in others:
        real = flink_validation.observed(measured := flink_validation.read_measured(folder))
        for resized, ours in flink_validation.predictions(job, measured):
            margin = 0.1 if resized else 0.05
            assert ours.throughput == pytest.approx(real.throughput, rel=margin)
            assert ours.busy == pytest.approx(real.busy, abs=margin)
            assert ours.bottleneck == real.bottleneck
            if real.busy[real.bottleneck] < 0.5:
                assert ours.latency == pytest.approx(real.latency, rel=0.35)


def test_a_size_that_hot_keys_leave_alone_is_told_once():
    verdict = tupleflow.run(*FLUID, "task=size").summary["verdict"]
    assert verdict.count("The least parallelism") == 1
    assert "whether the skew in count" in verdict
