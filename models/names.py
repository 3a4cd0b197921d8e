"""Column and attribute names as people spell them."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable
from functools import lru_cache

_UNIT = re.compile(
    r"(.+?)\s*[(\[](.+)[)\]]|(.+?)[ _](s|sec|seconds|ms|us|µs|ns|[kmgt]?bps|tps)", re.IGNORECASE
)
SECONDS = {
    **dict.fromkeys(("s", "sec", "second", "seconds"), 1.0),
    **dict.fromkeys(("ms", "millis", "milliseconds"), 1e-3),
    **dict.fromkeys(("us", "μs", "microseconds"), 1e-6),
    **dict.fromkeys(("ns", "nanoseconds"), 1e-9),
    **dict.fromkeys(("min", "minute", "minutes"), 60.0),
    **dict.fromkeys(("h", "hour", "hours"), 3600.0),
    **dict.fromkeys(("d", "day", "days"), 86400.0),
}


def plain(name: str) -> str:
    """A name without its letter case, spaces and punctuation."""
    return re.sub(r"[\W_]+", "", name).casefold() or name


def folded(name: str) -> str:
    """A node's name without the differences that come from typing it twice."""
    return " ".join(unicodedata.normalize("NFKC", name).casefold().rstrip(".").split())


def identifiers(names: Iterable[str]) -> list[str]:
    """Turn names into distinct plain identifiers. A name that is one already keeps itself."""
    names = list(names)
    reserved = {name for name in names if name.isascii() and name.isidentifier()}
    taken: dict[str, None] = {}
    repeats: Counter[str] = Counter()
    for name in names:
        key = stem = name
        if name not in reserved:
            unaccented = unicodedata.normalize("NFKD", name).encode("ascii", "ignore").decode()
            stem = re.sub(r"\W+", "_", unaccented).strip("_")
            key = stem = stem if stem[:1].isalpha() else f"n{stem}"
        while key in taken or (key in reserved and key != name):
            repeats[stem] += 1
            key = f"{stem}_{repeats[stem] + 1}"
        taken[key] = None
    return list(taken)


@lru_cache(maxsize=1024)
def split_unit(name: str) -> tuple[str, str]:
    """'Latency (ms)' and 'latency_ms' both give ('latency', 'ms')."""
    if not (found := _UNIT.fullmatch(name.strip())):
        return plain(name), ""
    return plain(found[1] or found[3]), (found[2] or found[4]).strip().casefold()
