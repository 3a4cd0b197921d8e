"""Hold the fluid engine against the tuple engine on random jobs, or against a real cluster."""

import argparse
from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from tupleflow.experiments.fluid_study.phoebe import predictions
from tupleflow.experiments.fluid_study.random_jobs import compare

TOLERANCES = {
    "throughput": 0.02,
    "max_ror": 0.02,
    "peak_backlog": 0.05,
    "catch_up": 0.05,
    "latency_mean": 0.1,
    "latency_p99": 0.25,
}
_HIGHEST_ROR = 0.9  # at which latencies are compared


def errors(rows: pd.DataFrame) -> pd.DataFrame:
    """The fluid engine's, as shares. One is infinite where only one engine has the figure."""
    found = {}
    for name in TOLERANCES:
        ours, theirs = (rows[f"{name}_{side}"].astype(float) for side in ("fluid", "tuples"))
        error = (ours / theirs - 1).mask(ours == theirs, 0)
        found[name] = error.mask(ours.isna() != theirs.isna(), float("inf"))
        if name.startswith("latency"):
            found[name] = found[name].where(rows["max_ror_tuples"] <= _HIGHEST_ROR)
    return pd.DataFrame(found)


def summarised(rows: pd.DataFrame) -> pd.DataFrame:
    sizes, limits = errors(rows).abs(), pd.Series(TOLERANCES)
    shares = {"limit": limits, "within": (sizes <= limits).sum() / sizes.count()}
    shares |= {
        f"p{100 * at:g}": sizes.quantile(at, interpolation="higher") for at in (0.5, 0.9, 0.95, 1)
    }
    return pd.DataFrame({"jobs": sizes.count()} | {k: 100 * v for k, v in shares.items()})


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(f"python -m {__package__}", description=__doc__)
    parser.add_argument("--phoebe", type=Path, help="a folder of its recordings, to predict those")
    parser.add_argument("--first-seed", type=int, default=13000)
    parser.add_argument("--jobs", type=int, default=200)
    parser.add_argument("--hops", type=float, default=8e6, help="of each run on tuples")
    parser.add_argument("--out", type=Path, help="a new file for a table of the runs")
    given = parser.parse_args(arguments)
    if given.out and given.out.exists():
        parser.error(f"{given.out} exists")
    if given.phoebe:
        shown = rows = pd.DataFrame(predictions(given.phoebe))
    else:
        seeds = range(given.first_seed, given.first_seed + given.jobs)
        shown = summarised(rows := pd.DataFrame(compare(seed, given.hops) for seed in seeds))
    print(shown.round(3).to_string())
    if given.out:
        rows.to_csv(given.out, index=False, float_format="%.5g")


if __name__ == "__main__":
    main()
