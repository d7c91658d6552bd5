"""The findings of a link audit by page, as text, Markdown and JUnit XML."""

import os
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple
from xml.etree import ElementTree

from spongescrapy.crawl.summary import Summary, count_of
from spongescrapy.errors import ExitCode
from spongescrapy.frontier.history import Record
from spongescrapy.records import BROKEN_LINK, LINK_FINDINGS, LINK_WARNING, UNVERIFIED_LINK
from spongescrapy.terminal import one_line
from spongescrapy.web.local_copy import path_on_disk
from spongescrapy.web.urls import origin_of

MAX_MARKDOWN_BYTES = 60_000
"""A comment on GitHub holds 65,536 characters."""

_LABELS = {BROKEN_LINK: "broken", UNVERIFIED_LINK: "unverified", LINK_WARNING: "warning"}
_PROSE = re.compile(r"[\\`*_\[\]<>|&~$#@:!]|(?<=www)\.")


class Entry(NamedTuple):
    """A finding at one place on one page. Its texts are on one line, with no control characters."""

    type: str
    line: int | None
    link: str
    text: str
    problem: str

    def __str__(self) -> str:
        words = f" {self.text}" if self.text.startswith("<") else f' "{self.text}"' if self.text else ""
        return f"{self.link}{words}: {self.problem}" if self.link else self.problem


class AuditReport:
    """Takes a run's summary and records."""

    def __init__(self, summary: Summary, records: Iterable[Record]) -> None:
        self._summary = summary
        latest = {record["id"]: record for record in records if record.get("type") in LINK_FINDINGS}
        self.counts = Counter(record["type"] for record in latest.values())
        self._unfollowed = sum(record.get("warning") == "nofollow" for record in latest.values())
        self._barred_beyond_seed = _is_barred_beyond_seed(summary, latest.values())
        self.gap = gap_in(summary, latest.values(), self._unfollowed)
        pages: defaultdict[str, list[Entry]] = defaultdict(list)
        for record in latest.values():
            for page, entry in _entries(record):
                pages[page].append(entry)
        self._pages = {
            _name(page): sorted(entries, key=lambda entry: (entry.line or 0, entry.link))
            for page, entries in sorted(pages.items())
        }

    @property
    def exit_code(self) -> ExitCode:
        """A limit that the user has set fails nothing, nor do rules for robots beyond the seed. Any other gap does."""
        ended_at_seed = self._barred_beyond_seed or (self._unfollowed and self._summary["pages"] == 1)
        if self.counts[BROKEN_LINK] or self._summary["unread_pages"] or ended_at_seed:
            return ExitCode.OBJECTED
        return ExitCode.OK if self._summary["pages"] else ExitCode.FAILED

    def _totals(self) -> str:
        broken, unverified, warnings = (self.counts[kind] for kind in LINK_FINDINGS)
        amounts = f"{count_of(broken, 'broken link')}, {unverified:,} unverified and {count_of(warnings, 'warning')}"
        return f"{amounts} in {count_of(self._summary['pages'], 'page')}. {self.gap or ''}".strip()

    def text(self) -> str:
        lines = []
        for page, entries in self._pages.items():
            lines += [page, *(f"{entry.line or '':>7}  {_LABELS[entry.type]:10}  {entry}" for entry in entries), ""]
        return "\n".join([*lines, self._totals(), ""])

    def markdown(self) -> str:
        """Broken links come first, since the end is cut off if it is too long."""
        parts = [f"# Link audit\n\n{_escaped(self._totals())}\n"]
        size = 0
        for part in self._markdown_parts():
            if (size := size + len(part.encode())) > MAX_MARKDOWN_BYTES:
                return "".join([*parts, "\nThere are more. The command's own output has them all.\n"])
            parts.append(part)
        return "".join(parts)

    def _markdown_parts(self) -> Iterator[str]:
        for kind, title in zip(LINK_FINDINGS, ("Broken links", "Unverified links", "Warnings"), strict=True):
            if self.counts[kind]:
                yield f"\n## {title}\n"
            for page, entries in self._pages.items():
                head = f"\n### {_escaped(page)}\n\n| Line | Link | Words | Problem |\n|--:|---|---|---|\n"
                for entry in (entry for entry in entries if entry.type == kind):
                    cells = map(_escaped, (str(entry.line or ""), entry.link, entry.text, entry.problem))
                    yield f"{head}| {' | '.join(cells)} |\n"
                    head = ""

    def junit(self) -> str:
        """A case for each link on each page: failed if it is broken, and skipped if it is unverified."""
        suite = ElementTree.Element("testsuite", name="links", time=str(self._summary["seconds"]))
        whole = ElementTree.SubElement(suite, "testcase", classname="audit", name="The whole site was read")
        if self.gap:
            ElementTree.SubElement(whole, "error", message=self.gap)
        for page, entries in self._pages.items():
            by_link: defaultdict[tuple[str, str], list[Entry]] = defaultdict(list)
            for entry in entries:
                by_link[entry.type, entry.link or entry.problem].append(entry)
            for (kind, name), places in by_link.items():
                case = ElementTree.SubElement(suite, "testcase", classname=page, name=name, file=page)
                if places[0].line:
                    case.set("line", str(places[0].line))
                tag = {BROKEN_LINK: "failure", UNVERIFIED_LINK: "skipped"}.get(kind)
                message = {"message": places[0].problem} if tag else {}
                detail = ElementTree.SubElement(case, tag or "system-out", message)
                detail.text = "\n".join(f"{page}{f':{each.line}' if each.line else ''}: {each}" for each in places)
        for name, path in {"tests": ".", "failures": "failure", "errors": "error", "skipped": "skipped"}.items():
            suite.set(name, str(len(suite.findall(f"testcase/{path}"))))
        suites = ElementTree.Element("testsuites")
        suites.append(suite)
        ElementTree.indent(suites)
        xml = ElementTree.tostring(suites, encoding="unicode")
        return f'<?xml version="1.0" encoding="UTF-8"?>\n{xml}\n'.replace("\ufffe", "").replace("\uffff", "")


def gap_in(summary: Summary, findings: Iterable[Record], unfollowed: int) -> str | None:
    """Why an audit does not cover the whole site. `unfollowed` counts the pages behind nofollow."""
    if summary["outcome"] not in ("finished", "limit"):
        return one_line(f"The audit did not finish. {summary['reason'] or ''}").strip()
    if unread := summary.get("unread_pages"):
        return f"The audit is incomplete: {count_of(unread, 'page')} of the site could not be read."
    if summary["outcome"] == "limit":
        left = count_of(summary["queued"], "URL") if summary["queued"] else "URLs"  # A seed's limit drops them.
        return f"A limit ended the audit with {left} untested."
    if unfollowed:
        return f"The audit is incomplete: it did not read {count_of(unfollowed, 'page')} behind nofollow."
    if _is_barred_beyond_seed(summary, findings):
        return "The audit is incomplete: robots.txt ended it at the seed. Set politeness.robots to false."
    return None if summary["pages"] else "No HTML page was found, so nothing was audited."


def places_of(record: Record) -> list[dict[str, Any]]:
    """Where a finding's links are. A page that its `sources` have no room for has a place with no line or words."""
    sources: list[dict[str, Any]] = record.get("sources", [])
    located = {source["page"] for source in sources}
    others = ({"page": page} for page in record.get("found_on", ()) if page not in located)
    return [{name: source.get(name) for name in ("page", "line", "text", "href")} for source in (*sources, *others)]


def _is_barred_beyond_seed(summary: Summary, findings: Iterable[Record]) -> bool:
    return summary["pages"] == 1 and any(map(_is_barred_on_site, findings))


def _is_barred_on_site(record: Record) -> bool:
    is_barred = record["type"] == UNVERIFIED_LINK and record["error"].startswith("robots.txt has")
    return is_barred and origin_of(record["url"]) in map(origin_of, record["found_on"])


def _entries(record: Record) -> Iterator[tuple[str, Entry]]:
    hops = "".join(f" -> {hop['status']} {hop['url']}" for hop in record.get("redirects", ()))
    problem = one_line(record["error"] + (f" ({hops.removeprefix(' -> ')})" if hops else ""))
    for source in places_of(record):
        is_of_the_page = record.get("warning") in ("repeated_title", "unread", "nofollow", "foreign_sitemap")
        link = "" if is_of_the_page else one_line(source.get("href") or "") or _name(record["url"])
        yield (
            source["page"],
            Entry(record["type"], source.get("line"), link, one_line(source.get("text") or ""), problem),
        )


def _name(url: str) -> str:
    """A file goes by its path, from the working directory if it lies below that."""
    if not url.startswith("file:"):
        return one_line(url)
    return one_line(path_on_disk(url).removeprefix(os.path.join(os.getcwd(), "")))


def _escaped(text: str) -> str:
    """A page's words must not become markup, links or mentions."""
    return _PROSE.sub(r"\\\g<0>", text)
