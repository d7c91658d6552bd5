"""The zip of XML parts that every Office file is."""

import io
import posixpath
import zipfile
from collections.abc import Iterator
from typing import Any, NamedTuple
from urllib.parse import unquote

from lxml import etree

from spongescrapy.extractors.parsers.wire import DocumentError

Element = Any


class Relation(NamedTuple):
    kind: str
    """The last word of its type, such as `hyperlink` or `slide`."""
    target: str
    """A part's name, or a URL."""


class Package:
    """Counts all that it unpacks against `max_bytes`, before it unpacks it."""

    def __init__(self, body: bytes, max_bytes: int) -> None:
        self._zip = zipfile.ZipFile(io.BytesIO(body))
        self._members = {member.filename.replace("\\", "/").lower(): member for member in self._zip.infolist()}
        self._max_bytes, self._unpacked = max_bytes, 0

    def __contains__(self, name: str) -> bool:
        return name.lower() in self._members

    def root(self, name: str | None) -> Element:
        """An empty element for a part that is not there."""
        if name is None or name not in self:
            return etree.Element("missing")
        with self._open(name) as part:
            parser = etree.XMLParser(resolve_entities=False, no_network=True, remove_comments=True, remove_pis=True)
            return etree.parse(part, parser).getroot()

    def stream(self, name: str, tag: str) -> Iterator[Element]:
        """The elements with this name, one by one, for parts whose tree would not fit in memory."""
        with self._open(name) as part:
            for _, element in etree.iterparse(part, tag="{*}" + tag, resolve_entities=False, no_network=True):
                yield element
                element.clear()
                while element.getprevious() is not None:
                    del element.getparent()[0]

    def relations(self, name: str) -> dict[str, Relation]:
        """By id. The package's own have the name ""."""
        folder, file = posixpath.split(name)
        found = {}
        for relation in self.root(posixpath.join(folder, "_rels", f"{file}.rels")).iter("{*}Relationship"):
            target = relation.get("Target", "")
            if relation.get("TargetMode") != "External":
                target = posixpath.normpath(posixpath.join("/", folder, unquote(target))).lstrip("/")
            found[relation.get("Id")] = Relation(relation.get("Type", "").rpartition("/")[2], target)
        return found

    def related(self, name: str, kind: str) -> str | None:
        return next((each.target for each in self.relations(name).values() if each.kind == kind), None)

    def numbered(self, prefix: str) -> list[str]:
        """`prefix1.xml` and so on, in order, for a file that lacks the list of its sheets or slides."""
        names = (name for name in self._members if name.startswith(prefix) and name.endswith(".xml"))
        return sorted(names, key=lambda name: (len(name), name))

    def _open(self, name: str) -> Any:
        if (member := self._members.get(name.lower())) is None:
            raise DocumentError(f"the Office file is damaged (its part {name} is missing)")
        if member.flag_bits & 1:
            raise DocumentError("the Office file is encrypted, and needs a password")
        # zipfile gives no more than the declared size, so a false one is no way around this.
        self._unpacked += member.file_size
        if self._unpacked > self._max_bytes:
            raise DocumentError(f"the Office file unpacks to more than max_bytes, which is {self._max_bytes:,}")
        return self._zip.open(member)


def name_of(element: Element) -> str:
    """With no namespace, of which the strict and the transitional format have different ones."""
    return element.tag.rpartition("}")[2] if isinstance(element.tag, str) else ""


def attribute(element: Element | None, name: str = "val") -> str | None:
    """The value of the attribute with this name in any namespace, which goes before one in none."""
    if element is None:
        return None
    own: str | None = element.get(name)
    return next((value for key, value in element.items() if key.endswith("}" + name)), own)
