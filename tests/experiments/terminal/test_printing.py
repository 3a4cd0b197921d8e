JOB = ("experiment=job", "topology.path=job.yaml", "engine=fluid")


def test_a_run_prints_its_cores_and_what_binds(cli):
    assert "3.8 needed\n" in cli(*JOB)[1]
    out = cli(*JOB, "cluster.hosts=1", "cluster.price=0.5", "cluster.peak_watts=100")[1]
    assert "bottleneck  the CPU of host_0\n" in out
    assert "3.8 needed, 3.8 used, on 1 host(s)" in out
    assert "costs 0.5 an hour, draws 95 W, sends 0 B/s between hosts" in out


def test_a_sweep_over_hosts_prints_their_cost(cli):
    out = cli("-m", *JOB, "load=0.5", "cluster.hosts=1,2", "cluster.price=0.5")[1]
    rows = [line.split() for line in out.splitlines()[:3]]
    assert [row[:2] for row in rows] == [
        ["cluster.hosts", "cost_per_hour"],
        ["1", "0.5"],
        ["2", "1"],
    ]
    assert rows[0][-1] == "saturated"
