"""One run of one config: what a task is given, and how replications become one result."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

from tupleflow.experiments.config.keys import Config
from tupleflow.experiments.config.overrides import MOST_RUNS
from tupleflow.experiments.config.parts import Parts, processes, settings
from tupleflow.experiments.runs.twin import add_hot_key_end
from tupleflow.models.errors import InputError, whole
from tupleflow.models.network.network import Network
from tupleflow.models.workload import Flow
from tupleflow.sim.output.result import Result

if TYPE_CHECKING:
    from tupleflow.models.job import Job
    from tupleflow.sim.scenario import Scenario

Progress = Callable[[float], None]

_WORST_FIRST = ("overloaded", "not_recovered", "undecided", "loses_tuples")


def unwatched(done: float) -> None:
    """Progress that nobody is shown."""


@dataclass(frozen=True)
class Run:
    """A config with one seed and one replication. Its parts are built when they are asked for."""

    config: Config
    progress: Progress = unwatched  # takes the share of the run that is done
    parts: Parts = field(default_factory=Parts)
    flows: Sequence[Flow] = ()  # in place of the config's workload

    @property
    def seed(self) -> int:
        return int(self.config["seed"])

    @property
    def replication(self) -> int:
        return int(self.config["replication"])

    @property
    def topology(self) -> "Network | Job":
        return self.parts.topology(self.config)

    def perform(self) -> Result:
        """Do the config's task."""
        result = self._task()
        add_hot_key_end(self.config, self.parts, result, lambda x: replace(self, config=x)._task())
        return result

    def _task(self) -> Result:
        result = self.parts.task(self.config)(self)
        if not isinstance(result, Result):
            raise InputError(f"a task must return a Result, not {result!r:.60}")
        return result

    def simulate(self, topology: "Network | Job | None" = None, **changes: Any) -> Result:
        """Simulate the config, with `changes` to the keyword arguments of `simulate`."""
        config, topology = self.config, topology or self.topology
        workload, notes = self.parts.workload(config)
        router, options = self.parts.router(config), self._options(changes)
        options.setdefault("progress", self.progress)
        # Last, so that a mistake in the config is told before Numba is imported.
        from tupleflow.sim.simulation import simulate

        result = simulate(topology, self.flows or workload, router, **options)
        if config["workload"]["name"] == "flows" and _has_own_rates(topology):
            notes = [*notes, "The sources' own rates are not used: workload=sources uses them."]
        result.summary["notes"] = [*result.summary["notes"], *notes]
        return result

    def scenario(self, topology: "Network | Job | None" = None, **changes: Any) -> "Scenario":
        """What `simulate` would run."""
        config, topology = self.config, topology or self.topology
        parts = self.flows or self.parts.workload(config)[0], self.parts.router(config)
        options = self._options(changes)
        from tupleflow.sim.scenario import Scenario

        return Scenario(topology, *parts, **options)

    def _options(self, changes: dict[str, Any]) -> dict[str, Any]:
        config = self.config
        return {
            "N": config["N"],
            "node_load": config["node_load"],
            "processes": processes(config),
            **settings(config),
            **changes,
        }


def network_of(topology: "Network | Job") -> Network:
    return topology if isinstance(topology, Network) else topology.network


def _has_own_rates(topology: "Network | Job") -> bool:
    network = network_of(topology)
    return any(network.nodes[at].rate or network.nodes[at].trace for at in network.sources)


def replications(config: Config) -> Iterator[Config]:
    """The config of each of a config's replications."""
    first = whole(config["replication"], "replication", zero=True)
    for at in range(whole(config["replications"], "replications", most=MOST_RUNS)):
        yield {**config, "replication": first + at, "replications": 1}


def perform(config: Config, progress: Progress = unwatched, parts: Parts | None = None) -> Result:
    """Do a config's task. Replications give their mean figures, and the first one's tables."""
    shared, count = parts or Parts(), config["replications"]
    results = (
        Run(each, part_of(progress, at, count), shared).perform()
        for at, each in enumerate(replications(config))
    )
    first = next(results)
    if count == 1:
        return first
    summaries = [first.summary, *(result.summary for result in results)]
    from tupleflow.experiments.analysis.statistics import aggregate, runs_table

    keys = [{"replication": each["replication"]} for each in replications(config)]
    runs = runs_table(keys, summaries)
    means = aggregate(runs)
    first.summary = _combined(summaries, means.iloc[0].dropna().to_dict())
    first.tables.sources |= {"runs": runs, "aggregate": means}
    return first


def worst_outcome(outcomes: Iterable[object]) -> str:
    found = set(outcomes)
    return next((word for word in _WORST_FIRST if word in found), "keeps_up")


def part_of(progress: Progress, at: float, count: float) -> Progress:
    """The progress of the `at`-th of `count` equal steps."""
    return lambda done: progress((at + done) / count)


def _combined(summaries: list[dict[str, Any]], means: dict[Any, Any]) -> dict[str, Any]:
    first, count = summaries[0], len(summaries)
    combined: dict[str, Any] = {}
    for key, value in first.items():
        values = [summary.get(key) for summary in summaries]
        if key.endswith(("_low", "_high")) and key in means:  # the interval of the mean
            combined[key] = float(means[key])
        elif all(each == value for each in values) or key == "replication":
            combined[key] = value
        elif key == "outcome":
            combined[key] = worst_outcome(values)
        elif isinstance(value, bool):
            combined[key] = any(values)
        elif f"{key}_mean" in means:
            combined[key] = float(means[f"{key}_mean"])
        elif isinstance(value, str):
            combined[key] = Counter(values).most_common(1)[0][0]
        else:
            combined[key] = value
    saturated = sum(bool(summary.get("saturated")) for summary in summaries)
    split = f" {saturated} of them are saturated." if 0 < saturated < count else ""
    return combined | {
        "verdict": f"{count} replications.{split} In the first: {first.get('verdict', '')}",
        "notes": [
            f"Figures are means over {count} replications; the tables show the first.",
            *first.get("notes", ()),
        ],
        "replications": count,
        **({"cpu_s": sum(each["cpu_s"] for each in summaries)} if "cpu_s" in first else {}),
    }
