"""The names of a draft's nodes, and the ends of its links."""

import unicodedata
from collections import Counter
from collections.abc import Hashable, Iterator, Sequence
from typing import Any

from tupleflow.models.errors import InputError, some, unknown
from tupleflow.models.topologies.attributes import LABELS, Translator
from tupleflow.models.topologies.draft import Attributes, Draft, check_size


class Named:
    """A draft whose nodes are known by their place in it."""

    def __init__(self, draft: Draft, of_nodes: Translator, of_links: Translator) -> None:
        check_size(len(draft.nodes) + len(draft.links))
        self._draft, self._of_nodes, self._of_links = draft, of_nodes, of_links
        self.notes = list(draft.notes)
        self.ids = {as_name(node): at for at, (node, _) in enumerate(draft.nodes)}
        if len(self.ids) < len(draft.nodes):
            twice = Counter(as_name(node) for node, _ in draft.nodes).most_common(1)[0][0]
            raise InputError(f"{of_nodes.kind.noun} {twice!r} is listed twice")
        self.names = self._names()

    def node_fields(self) -> Iterator[tuple[str, dict[str, Any]]]:
        for name, (_, data) in zip(self.names, self._draft.nodes, strict=True):
            yield name, _fields(self._of_nodes, data, name)
        self.notes += self._of_nodes.notes()

    def link_fields(self) -> Iterator[tuple[int, int, dict[str, Any]]]:
        loops = []
        for source, target, data in self._draft.links:
            a, b = self._end(source), self._end(target)
            if a == b:
                loops.append(self.names[a])
            else:
                yield a, b, _fields(self._of_links, data, self.names[a], self.names[b])
        self.notes += self._of_links.notes()
        self.say(loops, "Left out {} link(s) from a node to itself")

    def say(self, names: Sequence[str], sentence: str) -> None:
        if names:
            self.notes.append(f"{sentence.format(f'{len(names):,}')}: {some(names)}.")

    def _names(self) -> list[str]:
        """Labels where the ids are mere numbers, and otherwise the ids."""
        ids = list(self.ids)
        if not all(node.lstrip("-").isdigit() for node in ids):
            return ids
        nodes = zip(ids, self._draft.nodes, strict=True)
        labels = [_label(data) or node for node, (_, data) in nodes]
        shared = {label: None for label, count in Counter(labels).items() if count > 1}
        self.say(list(shared), "Added the node's id to {} label(s) that several nodes have")
        return [f"{x} ({node})" if x in shared else x for x, node in zip(labels, ids, strict=True)]

    def _end(self, node: Hashable) -> int:
        at = self.ids.get(node) if isinstance(node, str) else None
        if at is None and (at := self.ids.get(as_name(node))) is None:
            noun = self._of_nodes.kind.noun
            link = "an edge" if noun == "node" else "a link"
            raise unknown(f"{noun} at the end of {link}:", node, self.ids)
        return at


def as_name(value: object) -> str:
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    return unicodedata.normalize("NFC", str(value).strip())


def _label(data: Attributes) -> str:
    labels = {str(key).casefold(): value for key, value in data.items() if value is not None}
    return next((as_name(labels[key]) for key in LABELS if key in labels), "")


def _fields(translator: Translator, data: Attributes, *names: str) -> dict[str, Any]:
    try:
        return translator.fields(data)
    except InputError as error:
        raise InputError(f"{translator.kind.noun} {' -> '.join(names)!r}: {error}") from None
