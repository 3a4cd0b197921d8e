"""A tree of edge devices, gateways and a cloud."""

from collections.abc import Mapping
from typing import Any

from tupleflow.models.cluster.hardware import MOST_HOSTS, SWITCH, Host, Link, given
from tupleflow.models.errors import InputError, whole

# Speeds, latencies and the upper tiers' watts are those of iFogSim's VRGameFog example, with its
# gateway's 2,800 MIPS as one core. Bandwidths, and the watts of a Raspberry Pi 3B at the edge, are
# those of ECSNeT++'s example. Link fields are of each host's link towards the cloud's switch.
TIERS: dict[str, dict[str, Any]] = {
    "cloud": {"hosts": 1, "cores": 16, "idle_watts": 1332, "peak_watts": 1648},
    "gateway": {
        **{"hosts": 2, "cores": 1, "idle_watts": 83.4, "peak_watts": 107.3},
        **{"bandwidth": 1e9, "latency": 0.104},
    },
    "edge": {
        **{"hosts": 8, "cores": 1, "core_speed": 0.357, "idle_watts": 1.488, "peak_watts": 2.107},
        **{"bandwidth": 5.5e6, "latency": 0.002},
    },
}


def tree(changes: Mapping[str, Mapping[str, Any] | None]) -> tuple[list[Host], list[Link]]:
    """A tier's hosts are shared evenly among those above. A tier with none is left out."""
    hosts, links, above = [], [], [SWITCH]
    for tier, usual in TIERS.items():
        own, key = changes[tier], f"cluster.{tier}"
        if not isinstance(own, Mapping | None):
            raise InputError(f"{key} holds keys: write {key}.hosts={own}")
        fields = {"tier": tier, **usual, **(own or {})}
        count = whole(fields.pop("hosts"), f"{key}.hosts", zero=True, most=MOST_HOSTS)
        of_host, of_link = given(fields, key, also=["hosts"])
        names = [f"{tier}_{at}" for at in range(count)]
        hosts += [Host(name, **of_host) for name in names]
        links += [Link(x, above[at * len(above) // count], **of_link) for at, x in enumerate(names)]
        if names and tier != "cloud":
            above = names
    return [*hosts, Host(SWITCH)], links
