"""The tuples that wait in a queue, first in and first out, and how old they are when they leave."""

import math

from tupleflow.models.jit import Record, Rows, inlined
from tupleflow.sim.fluid.state import PARCELS


@inlined
def pass_through(queue: Record, parcels: Rows, now: float, span: float) -> float:
    """Add what a queue admits in a step, and take out what it serves. Return what expires."""
    coming, leaving = queue.admitted * span, queue.served * span
    if queue.parcels == 0 and coming <= leaving * (1 + 1e-12):
        queue.entry_first, queue.entry_last = queue.in_first, queue.in_last
        queue.wait_first = queue.wait_last = 0.0
        return 0.0
    if coming > 0:
        _append(queue, parcels, coming, now, span)
    _serve(queue, parcels, leaving, now, span)
    held = queue.held + coming - leaving
    expired = _expire(queue, parcels, held, now + span) if queue.retention < math.inf else 0.0
    queue.held = held - expired
    if queue.parcels == 0 or queue.held < 1e-11 * (coming + leaving):
        queue.held, queue.parcels = 0.0, 0
    return expired


@inlined
def head_age(queue: Record, parcels: Rows, now: float) -> float:
    return float(now - parcels[0].entered_first + parcels[0].age_first if queue.parcels else 0.0)


@inlined
def _append(queue: Record, parcels: Rows, amount: float, now: float, span: float) -> None:
    if queue.parcels == PARCELS:
        _join_two(queue, parcels)
    new = parcels[queue.parcels]
    new.amount, new.entered_first, new.entered_last = amount, now, now + span
    new.age_first, new.age_last = queue.in_first, queue.in_last
    queue.parcels += 1


@inlined
def _join_two(queue: Record, parcels: Rows) -> None:
    """Make one of the two neighbours whose tuples that would shift least in time."""
    best, least = 0, math.inf
    for at in range(PARCELS - 1):
        one, other = parcels[at], parcels[at + 1]
        amount, span = one.amount + other.amount, other.entered_last - one.entered_first
        border = one.entered_first + span * one.amount / amount
        shift = abs(border - one.entered_last) + abs(border - other.entered_first)
        error = amount * (shift + abs(one.age_last - other.age_first) + 1e-3 * span)
        if error < least:
            best, least = at, error
    one, other = parcels[best], parcels[best + 1]
    one.amount += other.amount
    one.entered_last, one.age_last = other.entered_last, other.age_last
    _remove(queue, parcels, best + 1)


@inlined
def _remove(queue: Record, parcels: Rows, place: int) -> None:
    queue.parcels -= 1
    for at in range(place, queue.parcels):
        parcels[at] = parcels[at + 1]


@inlined
def _take(queue: Record, parcels: Rows, amount: float) -> tuple[float, float]:
    """Take so much of the first parcel. Return when the last of it entered, and at what age."""
    head = parcels[0]
    share = amount / head.amount
    entered = head.entered_first + share * (head.entered_last - head.entered_first)
    age = head.age_first + share * (head.age_last - head.age_first)
    head.amount, head.entered_first, head.age_first = head.amount - amount, entered, age
    if share > 1 - 1e-12:
        _remove(queue, parcels, 0)
    return entered, age


@inlined
def _serve(queue: Record, parcels: Rows, amount: float, now: float, span: float) -> None:
    first_entered = entered = mean_entered = parcels[0].entered_first
    first_age = age = mean_age = parcels[0].age_first
    left = amount
    while left > 1e-12 * amount and queue.parcels:
        part, since, at_age = (
            min(left, parcels[0].amount),
            parcels[0].entered_first,
            parcels[0].age_first,
        )
        entered, age = _take(queue, parcels, part)
        mean_entered += part / amount * ((since + entered) / 2 - first_entered)
        mean_age += part / amount * ((at_age + age) / 2 - first_age)
        left -= part
    rise, mean = span - (entered - first_entered), max(now + span / 2 - mean_entered, 0.0)
    first, last = _ends(mean, rise)
    queue.wait_first, queue.wait_last = min(first, queue.retention), min(last, queue.retention)
    queue.entry_first, queue.entry_last = _ends(mean_age, age - first_age)


@inlined
def _ends(mean: float, rise: float) -> tuple[float, float]:
    """Of a straight line that stays above 0."""
    half = min(max(rise / 2, -mean), mean)
    return mean - half, mean + half


@inlined
def _expire(queue: Record, parcels: Rows, held: float, now: float) -> float:
    """A log loses its oldest tuples."""
    expired = 0.0
    while queue.parcels:
        head, late = parcels[0], now - queue.retention - parcels[0].entered_first
        old = head.amount * late / max(head.entered_last - head.entered_first, 1e-12)
        amount, whole = max(old, held - expired - queue.keep), head.amount
        if amount <= 0:
            break
        _take(queue, parcels, min(amount, whole))
        expired += min(amount, whole)
        if amount < whole:
            break
    return expired
