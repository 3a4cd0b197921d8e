from pathlib import Path

import pytest
import yaml

import tupleflow
from tupleflow import Cluster
from tupleflow.experiments.config.clusters import with_many_hosts
from tupleflow.experiments.config.composer import Composer
from tupleflow.experiments.config.parts import Parts

JOB = ("topology.path=job.yaml", "engine=fluid")


def config_of(*overrides, **options):
    return next(Composer(overrides, sweeping=False, **options).points()).config


@pytest.mark.parametrize("option", ["uniform", "fog", "topohub"])
def test_defaults_are_those_of_python(option):
    ours, theirs = (
        Parts().topology(config_of(f"cluster={option}")).cluster,
        getattr(Cluster, option)(),
    )
    assert (ours.hosts, ours.links) == (theirs.hosts, theirs.links)


def test_a_key_implies_a_cluster_unless_a_preset_has_chosen_one(desk):
    assert config_of("cluster.cores=8") == config_of("cluster=uniform", "cluster.cores=8")
    (desk / "experiment").mkdir()
    preset = "# @package _global_\ndefaults:\n  - override /cluster: topohub\n"
    (desk / "experiment" / "wide.yaml").write_text(preset)
    config = config_of("experiment=wide", "cluster.cores=8", config_dir=desk)
    assert config["cluster"]["name"] == "sndlib/germany50"


def test_a_config_of_an_earlier_release_runs_with_or_without_a_cluster(desk):
    old = {key: value for key, value in config_of().items() if key not in ("cluster", "placement")}
    Path("config.yaml").write_text(yaml.safe_dump(old))
    assert config_of(config_path=".") == config_of()
    assert config_of("cluster.hosts=2", config_path=".") == config_of("cluster.hosts=2")


def test_a_sweep_gives_keys_and_placement_to_the_runs_with_a_cluster(desk):
    runs = tupleflow.sweep(*JOB, "cluster=none,uniform", "cluster.cores=1,2", "placement=slots")
    assert runs["hosts_used"].fillna(0).tolist() == [0, 0, 4, 2]


def test_set_changes_the_job_and_its_cluster(desk):
    changes = ["count.parallelism=2", "count.memory=1GB", "host_0.memory=2GB", "host_0.cores=16"]
    changes += ["host_0__switch.bandwidth=10Gbps"]
    keys = ["cluster.hosts=1", "cluster.slots=2", "cluster.memory=1GB"]
    job = Parts().topology(config_of(*JOB, *keys, *(f"+set.{each}" for each in changes)))
    assert job.network.capacity[job.network.first_host :][[0, 2, 3]].tolist() == [16, 1e10, 1e10]


def test_another_number_of_hosts_keeps_the_sample_of_records():
    parts, config = Parts(), config_of("topology=wordcount", "cluster.hosts=2")
    estimates = parts.topology(config).estimates
    wider = parts.topology(with_many_hosts(config))
    assert wider.estimates is estimates
    assert len(wider.cluster.machines) > 1000


def test_a_sweep_repeats_its_runs_when_the_cluster_file_changes(cli):
    for cores, told in ((4, "2 done"), (4, "2 reused"), (8, "2 done")):
        Path("hosts.yaml").write_text(f"hosts: {{a: {{cores: {cores}}}}}")
        assert (
            told in cli("-m", *JOB, "cluster.path=hosts.yaml", "load=1,2", "hydra.sweep.dir=s")[1]
        )


@pytest.mark.parametrize(
    ("overrides", "cause"),
    [
        ("cluster.hosts=1 cluster.slots=3", "too few slots for operator 'count'"),
        ("cluster.cores=0", "cluster.cores must be a number, above 0"),
        ("cluster.bandwidth=10", "cluster.bandwidth 10 needs a unit"),
        ("cluster=uniform +set.count.hosts=[host_7]", "unknown host for operator 'count'"),
        ("cluster=uniform +set.host_7.cores=2", "unknown host or tier 'host_7'"),
        ("cluster=fog +set.gateway.latency=1", "its links: gateway__switch, gateway__edge"),
        ("cluster=fog cluster.cores=2", "as in cluster.edge.cores"),
        ("cluster=none cluster.cores=2", "cluster.cores needs a cluster"),
        ("placement=slots", "placement=slots needs a cluster"),
        ("+set.host_0.cores=2", "+set.host_0.cores needs a cluster"),
    ],
)
def test_a_mistake_is_told_in_one_line(cli, overrides, cause):
    status, _, error = cli(*JOB, *overrides.split())
    assert (status, error.count("\n")) == (1, 1)
    assert cause in error
