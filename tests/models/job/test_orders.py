import numpy as np
import pytest

import tupleflow
from tupleflow import InputError
from tupleflow.models.arrivals import week
from tupleflow.models.job.shipped import orders


@pytest.mark.parametrize("days", [0.5, 1, 7, 28])
def test_a_generated_week_has_minutes_whose_mean_is_the_sources_rate(days):
    made = week(days)
    assert set(made.lengths) == {60}
    assert made.span == days * 86_400
    assert made.factors.mean() == pytest.approx(1)
    assert made.rate is None


def test_a_week_has_quiet_nights_a_quiet_weekend_and_a_short_peak():
    days = week().factors.reshape(7, 1440)
    assert (days[:, 20 * 60] > 3 * days[:, 3 * 60]).all()
    assert days[5:].mean(axis=1).max() < 0.9 * days[:5].mean(axis=1).min()
    assert 5 < (days > 0.9 * days.max()).sum() < 60


def test_a_longer_span_begins_with_the_same_week():
    assert np.ptp(week(28).factors[:10_080] / week().factors) < 1e-12
    with pytest.raises(InputError, match=r"workload\.days"):
        week(0)


def test_orders_has_no_records():
    assert not orders().has_records
    assert sum(orders().parallelism.values()) == 400


def test_orders_keeps_up_with_the_peak_of_its_week():
    peak = f"load={week().factors.max()}", "workload.arrivals=poisson"
    result = tupleflow.run("experiment=orders", *peak, "duration=0.1", "engine=compiled")
    assert result.summary["planned_max_ror"] == pytest.approx(0.85, abs=0.01)
    assert result.summary["dropped"] == 0
    assert result.summary["hosts_used"] == 32
    assert result.operators["stalled"].max() == 0
