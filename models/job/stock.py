"""The stations of a job's last expansion. A rescale leaves most of them as they were."""

from collections.abc import Hashable, Iterable
from operator import attrgetter
from typing import Any

from tupleflow.models.network.stations import S, copied


class Stock:
    def __init__(self) -> None:
        self._last: dict[Hashable, tuple[Any, list[Any]]] = {}  # a model and its copies, by role

    def copies(
        self, role: Hashable, model: S, fields: tuple[str, ...], rows: Iterable[tuple[Any, ...]]
    ) -> list[S]:
        """A copy of `model` for each row of values of these fields. Those that were made the last
        time for this `role` are used again."""
        before, made = self._last.get(role, (None, []))
        known = (
            dict(zip(map(attrgetter(*fields), made), made, strict=True)) if before == model else {}
        )
        made = [known.get(row) or copied(model, fields, row) for row in rows]
        self._last[role] = model, made
        return made
