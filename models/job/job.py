"""A job: its operators as the user gave them, checked and put in order."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, fields, replace
from functools import cached_property, partial
from graphlib import CycleError, TopologicalSorter
from itertools import chain
from pathlib import Path
from typing import Any

from tupleflow.models.cluster import Cluster
from tupleflow.models.errors import InputError, number, some, unknown, whole
from tupleflow.models.job.expansion import Estimate, check_size, joined, subtasks_of
from tupleflow.models.job.files import FORMAT, read_yaml, write_yaml
from tupleflow.models.job.hosting import Hosting, Running
from tupleflow.models.job.stock import Stock
from tupleflow.models.network.network import Network, identifiers
from tupleflow.models.network.stations import MOST_SECONDS, Node, keys_of
from tupleflow.models.network.trace_field import with_trace_updated
from tupleflow.models.operators import KINDS, make_operator
from tupleflow.models.operators.base import Operator
from tupleflow.models.operators.blame import blamed
from tupleflow.models.operators.schema import MOST_PARALLELISM, TIMING_FIELDS, names
from tupleflow.models.operators.targets import portable
from tupleflow.models.placement.deployment import Deployment

MOST_OPERATORS = 1_000
Fields = Mapping[str, Any]


@dataclass(frozen=True, eq=False)
class Job:
    """An operator DAG. Load a job file, or chain kinds, each reading the one before by default:

    >>> Job().source("lines", rate=400).map("parse", capacity=500).sink("out").parallelism
    {'lines': 1, 'parse': 1, 'out': 1}
    """

    operators: Mapping[str, Fields] = field(default_factory=dict)
    hosts: int | Sequence[str] = ()  # how many, or their names
    made_up_hosts: Sequence[str] = ()  # names for which a cluster's hosts stand in, in turn
    host_latency: float = 0.0  # s, added to each edge between two hosts
    stations: Mapping[str, Fields] = field(default_factory=dict)  # changes to single subtasks
    chunk: int = 8192  # source records that are computed at once; it changes no result
    notes: Sequence[str] = ()  # what was assumed in writing the job
    folder: Path = Path()  # where relative paths and `_target_` modules are looked for
    where: str = ""  # starts each error
    deployment: Deployment | None = None  # `on` sets it. It is no part of a job file, and nor is...
    running: Running = field(default_factory=Running)  # ...what a rescale or a failover has set

    @classmethod
    def load(cls, path: str | Path) -> "Job":
        path = Path(path).expanduser()
        with _located(str(path)):
            content = read_yaml(path)
        return cls.from_dict(content, folder=path.resolve().parent, where=str(path))

    @classmethod
    def from_dict(cls, content: Any, *, folder: Path = Path(), where: str = "") -> "Job":
        """Take the content of a job file."""
        with _located(where):
            if not isinstance(content, Mapping) or not content:
                raise InputError("a job needs `operators:`, with each operator's name and fields")
            content = {name: value for name, value in content.items() if value is not None}
            if (version := content.pop("format", FORMAT)) != FORMAT:
                raise InputError(f"the job has format {version!r}; this version reads {FORMAT}")
            for name in content.keys() - set(_SAVED):
                raise unknown("part of a job", name, _SAVED)
        job = cls(**content, folder=folder, where=where)
        job.dag  # noqa: B018 (refuses a bad job now)
        return job

    def to_dict(self, folder: Path = Path()) -> dict[str, Any]:
        """The content of a job file that would lie in `folder`."""
        blank = Job()
        content = {n: getattr(self, n) for n in _SAVED if getattr(self, n) != getattr(blank, n)}
        operators = {}
        for name, given in content.pop("operators", {}).items():
            with _located(self.where), blamed(name):
                operators[name] = portable(given, self.folder, folder)
        return {**portable(content, self.folder, folder), "operators": operators}

    def save(self, path: str | Path) -> None:
        write_yaml(Path(path), self.to_dict(Path(path).parent))

    def add(self, kind: str, name: str, function: Any = None, /, **given: Any) -> "Job":
        """This job and one more operator. `job.map(...)` is short for `job.add("map", ...)`."""
        if name in self.operators:
            raise InputError(f"two operators are named {name!r}")
        if kind != "source" and self.operators:
            given = {"input": list(self.operators)[-1], **given}
        if function is not None:
            given["_target_"] = function
        return replace(self, operators={**self.operators, name: {"kind": kind, **given}})

    def __getattr__(self, kind: str) -> Callable[..., "Job"]:
        if kind not in KINDS:
            raise AttributeError(f"a job has no attribute or operator kind {kind!r}")
        return partial(self.add, kind)

    def with_changes(self, changes: Mapping[str, Fields]) -> "Job":
        """Set fields of operators, or of single subtasks and edges, known by name or key.

        A mapping such as `keys` or `window` is updated, and None puts a field back to its default.
        """
        operators = {str(name): given for name, given in self.operators.items()}
        stations = dict(self.stations)
        by_key = dict(zip(identifiers(operators), operators, strict=True))
        same_content = True
        for name, values in changes.items():
            if not isinstance(values, Mapping):
                raise InputError(f"a change to {name!r} needs a field: set.{name}.FIELD=VALUE")
            self._check_hosts(name, values.get("hosts") or values.get("host") or ())
            if (operator := by_key.get(name, name)) in operators:
                given = operators[operator]
                operators[operator] = _updated(
                    given, with_trace_updated(given.get("trace"), values)
                )
                same_content &= values.keys() <= TIMING_FIELDS
            else:
                for field_name in values:
                    self.network.check_change(name, field_name)
                stations[name] = {**stations.get(name, {}), **values}
        job = replace(self, operators=operators, stations=stations)
        job.dag  # noqa: B018 (refuses a bad change now)
        return self._lend(job) if same_content else job

    def on(self, cluster: Cluster, placement: str = "round_robin") -> "Job":
        """This job on a cluster. Its subtasks are placed when its network is first needed."""
        return self.deployed(Deployment(cluster, placement))

    def deployed(self, deployment: Deployment | None) -> "Job":
        return self._lend(replace(self, deployment=deployment))

    def resumed(self, running: Running) -> "Job":
        return self._lend(replace(self, running=running), "dag", "hosting")

    @property
    def parallelism(self) -> dict[str, int]:
        return {str(name): self.dag[str(name)].parallelism for name in self.operators}

    @property
    def cluster(self) -> Cluster | None:
        return self.deployment.cluster if self.deployment else None

    @property
    def host_names(self) -> Sequence[str]:
        if isinstance(self.hosts, int | float):
            return [f"host_{i}" for i in range(whole(self.hosts, "hosts", most=MOST_PARALLELISM))]
        return names(self.hosts, "hosts")

    @property
    def has_content(self) -> bool:
        return any(each.has_content for each in self.dag.values())

    @property
    def has_records(self) -> bool:
        return any(each.has_records for each in self.dag.values())

    @cached_property
    def dag(self) -> dict[str, Operator]:
        """The operators, each after its inputs, with those that they imply (a log's readers)."""
        with _located(self.where):
            whole(self.chunk, "chunk", most=10_000_000)
            return _link(_ordered(self.operators, self.folder))

    @cached_property
    def estimates(self) -> dict[str, Estimate]:
        if not self.has_content:
            return {}
        from tupleflow.models.job.sampling import estimate

        dag = self.dag
        with _located(self.where):
            return estimate(dag)

    @cached_property
    def hosting(self) -> Hosting:
        """A cluster replaces a number of `hosts`, but their names limit its placer."""
        dag, counted = self.dag, self.deployment and isinstance(self.hosts, int | float)
        with _located(self.where):
            check_size({name: operator.parallelism for name, operator in dag.items()})
            made_up = names(self.made_up_hosts, "made_up_hosts")
            return Hosting(dag, self.deployment, () if counted else self.host_names, made_up)

    @cached_property
    def network(self) -> Network:
        return self._expanded(())

    @cached_property
    def pairwise_network(self) -> Network:
        """With no exchange, but an edge from each sender to each of its receivers."""
        return self._expanded(None) if self.network.exchanges else self.network

    def network_with(self, edges: Collection[str] = (), *, links: bool = False) -> Network:
        """The network in which the edges of these names or keys are no part of an exchange. With
        `links`, no exchange hides which limited links an edge crosses, as routers need."""
        cluster = self.cluster
        by_host = links and cluster is not None and any(link.bandwidth for link in cluster.links)
        hidden = [name for name in edges if self.network.find_pair(name)]
        return self._expanded(hidden, by_host) if hidden or by_host else self.network

    @cached_property
    def _stock(self) -> Stock:
        return Stock()

    def _lend(self, job: "Job", *more: str) -> "Job":
        """Hand a job with the same content what has been worked out for this one."""
        known = vars(self)
        vars(job).update({n: known[n] for n in ("estimates", "_stock", *more) if n in known})
        return job

    def _expanded(self, edges: Collection[str] | None, by_host: bool = False) -> Network:
        dag, estimates, changes = self.dag, self.estimates, self.stations
        hosting, stock = self.hosting, self._stock
        with _located(self.where):
            latency = number(self.host_latency, "host_latency", zero=True, most=MOST_SECONDS)
            notes = [*names(self.notes, "notes"), *(n for s in dag.values() for n in s.notes)]
            if not isinstance(changes, Mapping) or not all(
                isinstance(values, Mapping) for values in changes.values()
            ):
                raise InputError("`stations` needs each subtask's name and fields")
            hosts = hosting.hosts(Running() if changes else self.running)
            subtasks = placed = subtasks_of(dag, estimates, hosts, stock)
            if changes:  # Hosts decide the latencies of edges, so subtasks move first.
                hosts = hosting.hosts(self.running if self.running.hosts else self._moved(subtasks))
                placed = subtasks_of(dag, estimates, hosts, stock)
            nodes = [*chain(*subtasks.values())]
            named = None if edges is None else [*changes, *edges]
            exchanges, links = joined(dag, placed, latency, _senders(nodes, named), by_host, stock)
            network = Network([*nodes, *exchanges], links, notes=tuple(notes), cluster=self.cluster)
            if not changes:
                return network
            network = network.with_changes(changes)  # They name the hosts as they were.
            return replace(
                network, nodes=[replace(n, host=hosts.get(n.name)) for n in network.nodes]
            )

    def _moved(self, nodes: Mapping[str, list[Node]]) -> Running:
        """The hosts of these subtasks, once the changes to `stations` have moved some."""
        subtasks = Network([*chain(*nodes.values())], cluster=self.cluster)
        moves = {name: new["host"] for name, new in self.stations.items() if "host" in new}
        moved = subtasks.with_changes({n: {"host": h} for n, h in moves.items() if n in subtasks})
        return Running({node.name: node.host for node in moved.nodes if node.host})

    def _check_hosts(self, name: str, wanted: object) -> None:
        """A change may place subtasks on the job's hosts, or name the first ones that it has."""
        if (hosts := names(wanted, f"the hosts of {name!r}")) and self.deployment is None:
            own = (host for each in self.dag.values() for host in each.hosts)
            known = dict.fromkeys([*self.host_names, *own, *self.network.hosts])
            for host in hosts:
                if known and host not in known:
                    raise unknown(f"host for {name!r}:", host, known)


_SAVED = [
    part.name
    for part in fields(Job)
    if part.name not in ("folder", "where", "deployment", "running")
]


@contextmanager
def _located(where: str) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        if not where:
            raise
        raise type(error)(f"{where}: {error}") from error.__cause__


def _senders(subtasks: list[Node], edges: Collection[str] | None) -> set[str]:
    """The subtasks that the edges of these names or keys leave. None stands for all edges."""
    if edges is None:
        return {node.name for node in subtasks}
    named = zip([node.name for node in subtasks], keys_of(subtasks), strict=True) if edges else ()
    return {name for name, key in named for e in edges if e.startswith((f"{name} -> ", f"{key}__"))}


def _updated(given: Fields, changes: Fields) -> dict[str, Any]:
    updated = dict(given)
    for name, new in changes.items():
        old = updated.get(name)
        if name == "window" and isinstance(old, int | float):
            old = {"size": old}
        if isinstance(old, Mapping) and isinstance(new, Mapping):
            other_kind = "kind" in new and new["kind"] != old.get("kind")
            other_keys = name == "keys" and ("count" if "shares" in old else "shares") in new
            new = new if other_kind or other_keys else _updated(old, new)
        updated[name] = new
    return {name: value for name, value in updated.items() if value is not None}


def _ordered(given: Any, folder: Path) -> list[Operator]:
    if not isinstance(given, Mapping) or not given:
        raise InputError("a job needs `operators:`, with each operator's name and fields")
    if len(given) > MOST_OPERATORS:
        raise InputError(f"{len(given):,} operators are past the limit of {MOST_OPERATORS:,}")
    operators: dict[str, Operator] = {}
    for name in given:
        with blamed(str(name)):
            for part in make_operator(str(name), given[name], folder).parts():
                if operators.setdefault(part.name, part) is not part:
                    raise InputError(f"the name {part.name!r} is taken")
    for operator in operators.values():
        for name in operator.inputs:
            if name not in operators:
                raise operator.error(unknown("input", name, operators))
    try:
        order = TopologicalSorter({name: op.inputs for name, op in operators.items()})
        return [operators[name] for name in order.static_order()]
    except CycleError as error:
        raise InputError(f"the operators form a cycle: {some(error.args[1][1:], 8)}") from None


def _link(operators: list[Operator]) -> dict[str, Operator]:
    dag: dict[str, Operator] = {}
    taken = {operator.name for operator in operators}
    for operator in operators:
        for name in operator.inputs:
            if (between := dag[name].reader_for(operator)) is not None:
                if between.name in taken:
                    raise operator.error(f"its reader of {name!r} needs the name {between.name!r}")
                taken.add(between.name)
                between.link([dag[name]])
                dag[between.name] = between
                operator.reroute(name, between.name)
        with operator.blamed():
            operator.link([dag[name] for name in operator.inputs])
        dag[operator.name] = operator
    for each in dag.values():
        with each.blamed():
            each.check()
    return dag
