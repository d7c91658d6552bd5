"""The `Link` header (RFC 8288)."""

import re
from collections.abc import Set

_LINK = re.compile(r'<([^<>]*+)>((?:[^<"]++|"(?:[^"\\]++|\\.)*+"?)*+)')
_PARAMETER = re.compile(r'([\w*-]++)\s*+(?:=\s*+(?:"((?:[^"\\]++|\\.)*+)"?|([^;,]*+)))?')


def header_links(header: str, relations: Set[str]) -> list[str]:
    """The targets that have one of these relations to the response, as written."""
    targets = []
    for target, rest in _LINK.findall(header):
        # Of repeated parameters the first counts.
        given = {name.lower(): quoted or bare for name, quoted, bare in reversed(_PARAMETER.findall(rest))}
        # With an anchor, the link is that of another resource.
        if not given.get("anchor") and not relations.isdisjoint(given.get("rel", "").strip("' ").lower().split()):
            targets.append(target)
    return targets
