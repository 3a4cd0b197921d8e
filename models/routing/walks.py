"""Routing by one choice at each output, without turning back. Compiled.

On a plain network a walk is a path. Where outputs copy a flow or spread it by key, it fans out.
"""

import math
from typing import Any

import numpy as np

from tupleflow.models.hashing import GOLDEN, mix, unit_interval
from tupleflow.models.jit import compiled_bare, inlined, outlined
from tupleflow.models.routing.records import (
    FULL,
    OPEN,
    STEEPNESS,
    Access,
    Floats,
    Indices,
    Records,
    has_room,
    post,
    signed,
)
from tupleflow.models.routing.sharing import (
    Shared,
    shared_price,
    shared_room,
    shared_ror,
    take,
    write_taken,
)

# How a walk chooses.
BLIND, RANDOM, LEAST_LOADED, LOOKING_AHEAD = range(4)  # BLIND is RANDOM with no check of the fit

WIDE_WALK = 1 << 15  # stations of a walk, times the arcs of one of its nodes
OWN_WEIGHT = 1e-6  # of a node's ROR, to break ties among nodes behind the same host or link

# Working space for each node. `price` and `room` concern everything from the node on, except
# its own host's cores.
VISIT = np.dtype(
    [("gain", "f8"), ("price", "f8"), ("room", "f8"), ("queue", "u4"), ("waiting", "?")], align=True
)


@compiled_bare
def walk_each(
    nodes: Records,
    arcs: Records,
    accounts: Records,
    access: Access,
    entries: Indices,
    rates: Floats,
    done: int,
    stations: Indices,
    gains: Floats,
    ends: Indices,
    visits: Records,
    rule: int,
    seed: Any,
    in_turn: bool,
    shared: Shared | None,
    period: int,
) -> int:
    """Route and charge `rates[done:]` until the buffers are nearly full; return the new `done`.

    Flow i's stations and gains stop before `ends[i]`; a refused flow has none. With `in_turn`,
    it must enter at the i-th of the entries. LOOKING_AHEAD prices all nodes for one flow in each
    `period`, and in between only those that a walk has passed.
    """
    used = signed(0)
    while done < len(rates) and used + len(accounts) <= len(stations):
        rate, turn = rates[done], done % len(entries)
        if rule == LOOKING_AHEAD and done % period == 0:
            for rank in range(len(nodes) - 1, -1, -1):
                _look_ahead(nodes, arcs, accounts, access, nodes[rank].ranked, visits, shared)
        options = entries[turn : turn + 1] if in_turn else entries[:]
        source = _source(accounts, access, options, rate, visits, rule, seed, shared)
        if source >= 0:
            end = _walk(
                nodes,
                arcs,
                accounts,
                access,
                source,
                rate,
                stations,
                gains,
                used,
                visits,
                rule,
                seed,
                shared,
            )
            post(accounts, stations[used:end], gains[used:end], rate)
            if rule == LOOKING_AHEAD and period > 1:
                _look_back(nodes, arcs, accounts, access, stations[used:end], done, visits, shared)
            used = end
        ends[done] = used
        done += 1
    return done


@inlined
def _uniform(seed: Any) -> float:
    seed[0] += GOLDEN
    return unit_interval(mix(seed[0]))


@inlined
def _price(account: Any) -> float:
    """What one more incoming tuple/s costs at a station."""
    if account.scale == 0:
        return 0.0
    filled = min(account.load * account.scale, 2.0)
    return float(math.exp(STEEPNESS * filled) * account.scale * account.work)


@inlined
def _room(account: Any) -> float:
    """The incoming tuple/s that a station can still take."""
    if account.work == 0:
        return math.inf
    return float(max(FULL / account.scale - account.load, 0.0) / account.work)


@inlined
def _look_ahead(
    nodes: Records,
    arcs: Records,
    accounts: Records,
    access: Access,
    at: int,
    visits: Records,
    shared: Shared | None,
) -> None:
    """Set a node's price and room, from those of the nodes after it."""
    price, room, first = 0.0, math.inf, nodes[at].first
    while first < nodes[at].end:
        free = arcs[first].free
        cheapest, widest = math.inf, 0.0
        for index in range(first, arcs[first].end):
            arc = arcs[index]
            if access[arc.station] == OPEN:
                onward = _price(accounts[arc.station]) + visits[arc.head].price
                width = min(_room(accounts[arc.station]), visits[arc.head].room)
                if shared is not None:
                    for station in (arc.station, arc.head):
                        onward += shared_price(shared, accounts, station, 0.0, 0.0)
                        width = min(width, shared_room(shared, accounts, station))
                if free:
                    cheapest, widest = min(cheapest, onward), max(widest, width)
                elif arc.share > 0:
                    price, room = price + arc.share * onward, min(room, width / arc.share)
        if free:
            price, room = price + cheapest, min(room, widest)
        first = arcs[first].end
    ratio = nodes[at].ratio
    visits[at].price = _price(accounts[at]) + (ratio * price if ratio else 0.0)
    visits[at].room = min(_room(accounts[at]), room / ratio if ratio else math.inf)


@outlined
def _look_back(
    nodes: Records,
    arcs: Records,
    accounts: Records,
    access: Access,
    walk: Indices,
    turn: int,
    visits: Records,
    shared: Shared | None,
) -> None:
    """Price a walk's nodes anew. One that has spread widely changes each little, so those with
    many arcs take turns."""
    for place in range(len(walk) - 1, -1, -1):
        at = signed(walk[place])
        if at < len(nodes):
            turns = 1 + signed(nodes[at].end - nodes[at].first) * len(walk) // WIDE_WALK
            if (turn + at) % turns == 0:
                _look_ahead(nodes, arcs, accounts, access, at, visits, shared)


@inlined
def _with_shared(own: float, shared: float) -> float:
    """How loaded a station counts as, where its resources have a ROR of `shared`."""
    return max(own, shared) + OWN_WEIGHT * own


@inlined
def _fullest(shared: Shared, accounts: Records, arc: Any, gain: float, rate: float) -> float:
    """The `shared_ror` of an arc's links and of the host that it leads to."""
    links = shared_ror(shared, accounts, arc.station, gain, rate)
    return max(links, shared_ror(shared, accounts, arc.head, gain, rate))


@outlined
def _source(
    accounts: Records,
    access: Access,
    entries: Indices,
    rate: float,
    visits: Records,
    rule: int,
    seed: Any,
    shared: Shared | None,
) -> int:
    best, lowest = -1, math.inf
    for at in entries:
        account, host = accounts[at], shared_ror(shared, accounts, at, 1.0, rate)
        if rule <= RANDOM:
            score = _uniform(seed) - access[at]
        elif access[at] != OPEN or not has_room(account, rate) or host == math.inf:
            continue
        elif rule == LEAST_LOADED:
            score = account.load / account.capacity
            if shared is not None:
                score = _with_shared(score, host)
        else:
            score = visits[at].price if rate <= visits[at].room else math.inf
            score += shared_price(shared, accounts, at, 1.0, rate)
        if score < lowest:
            best, lowest = signed(at), score
    return best


@outlined
def _choice(
    arcs: Records,
    accounts: Records,
    access: Access,
    first: int,
    gain: float,
    rate: float,
    visits: Records,
    rule: int,
    seed: Any,
    shared: Shared | None,
) -> int:
    """The arc to take, of the output that starts at `first`; -1 at a dead end."""
    best, lowest, tie_lowest = -1, math.inf, math.inf
    for index in range(first, arcs[first].end):
        arc = arcs[index]
        edge, node, ahead = accounts[arc.station], accounts[arc.head], visits[arc.head]
        arriving, tie = (ahead.gain + gain) * rate, 0.0
        if rule <= RANDOM:
            up = edge.capacity > 0 and node.capacity > 0
            score = _uniform(seed) - 2 * access[arc.station] - up
        elif access[arc.station] != OPEN or not (
            has_room(edge, gain * rate) and has_room(node, arriving)
        ):
            continue
        elif rule == LEAST_LOADED:
            # What this walk already sends there counts, or its branches would all pick one node.
            score = edge.load / edge.capacity
            tie = (node.load + ahead.gain * rate * node.work) / node.capacity
            if shared is not None:
                fullest = _fullest(shared, accounts, arc, gain, rate)
                if fullest == math.inf:
                    continue
                score = _with_shared(score, fullest) if edge.scale else 0.0
                tie = _with_shared(tie, fullest)
        elif arriving <= ahead.room:
            growth = math.exp(STEEPNESS * ahead.gain * rate * node.work * node.scale)
            score, tie = _price(edge) + ahead.price * growth, ahead.gain
            if shared is not None:
                for station in (arc.head, arc.station):
                    if score <= lowest:
                        score += shared_price(shared, accounts, station, gain, rate)
                if score > lowest or _fullest(shared, accounts, arc, gain, rate) == math.inf:
                    continue
        else:
            continue
        if score < lowest or (score == lowest and tie < tie_lowest):
            best, lowest, tie_lowest = signed(index), score, tie
    return best


@outlined
def _walk(
    nodes: Records,
    arcs: Records,
    accounts: Records,
    access: Access,
    source: int,
    rate: float,
    stations: Indices,
    gains: Floats,
    start: int,
    visits: Records,
    rule: int,
    seed: Any,
    shared: Shared | None,
) -> int:
    """Write a walk into the buffers from `start`. Return its end, or `start` if it does not fit."""
    fits, used, served, queued = access[source] == OPEN, start, signed(0), signed(1)
    visits[source].gain, visits[0].queue = 1.0, nodes[source].rank
    take(shared, source, 1.0)
    while served < queued:
        at = nodes[visits[served].queue].ranked
        served += 1
        gain = visits[at].gain
        visits[at].gain, visits[at].waiting = 0.0, False
        stations[used], gains[used] = at, gain
        used += 1
        fits &= has_room(accounts[at], gain * rate)
        gain *= nodes[at].ratio
        first = signed(nodes[at].first)
        while first < nodes[at].end and (fits or rule == BLIND):
            low, high, free = first, signed(arcs[first].end), arcs[first].free
            first = high
            if free:
                low = _choice(arcs, accounts, access, low, gain, rate, visits, rule, seed, shared)
                high = low + 1
                if low < 0:
                    fits = False
                    break
            for index in range(low, high):
                arc = arcs[index]
                if free or arc.share > 0:
                    sent = gain if free else gain * arc.share
                    stations[used], gains[used] = arc.station, sent
                    used += 1
                    fits &= has_room(accounts[arc.station], sent * rate)
                    take(shared, arc.station, sent)
                    take(shared, arc.head, sent)
                    visits[arc.head].gain += sent
                    if not visits[arc.head].waiting:
                        visits[arc.head].waiting = True
                        _enqueue(visits, served, queued, nodes[arc.head].rank)
                        queued += 1
    end = write_taken(shared, stations, gains, used)
    for place in range(used, end):
        fits &= has_room(accounts[stations[place]], gains[place] * rate)
    return end if fits or rule == BLIND else start


@inlined
def _enqueue(visits: Records, served: int, queued: int, rank: int) -> None:
    """Keep the queue in topological order. Nodes come nearly in order, so few places shift."""
    while queued > served and visits[queued - 1].queue > rank:
        visits[queued].queue = visits[queued - 1].queue
        queued -= 1
    visits[queued].queue = rank
