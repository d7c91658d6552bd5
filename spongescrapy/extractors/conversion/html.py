"""A page's text or Markdown, with or without its boilerplate."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any, Literal

from selectolax.lexbor import LexborNode

from spongescrapy.extractors.conversion import streaming
from spongescrapy.extractors.conversion.boilerplate import Boilerplate
from spongescrapy.extractors.conversion.chunking import chunks_of
from spongescrapy.extractors.conversion.content.generators import generator_of
from spongescrapy.extractors.conversion.destinations import Destinations, NoDestinations
from spongescrapy.extractors.conversion.markdown import MarkdownWalker
from spongescrapy.extractors.conversion.visibility import hidden_and_main, outermost
from spongescrapy.extractors.conversion.walker import TextWalker
from spongescrapy.web.trees import pruned

if TYPE_CHECKING:
    from spongescrapy.web.document import Document

SHELL = 'The page has scripts and next to no text. If they build it, set http.render to "auto".'
NOTHING_KEPT = "No selector in `keep` matches, so the page gives no text."

_MIN_MAIN_LENGTH = 10
"""A `main` with fewer characters is a placeholder, such as "Loading"."""
_MAX_SHELL_TEXT = 200

MakeWalker = Callable[..., TextWalker]


def conversion_of(
    document: "Document",
    *,
    markdown: bool,
    main: bool | Literal["article"],
    keep: Sequence[str] = (),
    drop: Sequence[str] = (),
    links: bool = True,
    max_chars: int | None = None,
    title: str | None = None,
) -> dict[str, Any]:
    """The page's `records`, which are chunks if there is a `max_chars`, and a `note` for the user or None.

    A `title` that is known already spares looking for the document's.
    """
    tree = document.tree
    if streaming.is_streamed(document.body):
        tree = streaming.assembled(tree)
    if drop:
        tree = pruned(tree, list(drop))
    walker: MakeWalker = partial(TextWalker, landmarks=max_chars is not None)
    if markdown:
        destinations = Destinations(document.base_url, document.resolve) if links else NoDestinations()
        walker = partial(MarkdownWalker, destinations, landmarks=max_chars is not None)
    blocks: list[str] = []
    note = None
    if (body := tree.body) is not None:
        hidden, mains = hidden_and_main(body)
        if keep:
            if not (kept := outermost(tree.css(", ".join(keep)))):
                return {
                    "records": [],
                    "note": SHELL if _is_shell(document, walker().blocks(body)) else NOTHING_KEPT,
                }
            blocks = [block for node in kept for block in walker(None, hidden).blocks_of(node)]
        else:
            if main:
                if (generator := generator_of(tree)) is not None:
                    mains = (generator.content and outermost(body.css(generator.content))) or mains
                    hidden |= {node.mem_id for node in body.css(generator.noise)} if generator.noise else set()
                blocks = _content(body, mains, hidden, walker, (document.title or "") if title is None else title)
            # Rather the boilerplate, or what a script would reveal, than nothing.
            blocks = blocks or walker(None, hidden).blocks(body) or walker().blocks(body)
        note = SHELL if _is_shell(document, blocks) else None
    records = [{"text": "\n\n".join(blocks)}] if max_chars is None else chunks_of(blocks, max_chars)
    return {"records": records, "note": note}


def convert_element(element: LexborNode, links: Destinations | None = None, skip: frozenset[int] = frozenset()) -> str:
    """All that is in it but the `mem_id`s in `skip`: as Markdown if there are `links` to ask, else as plain text."""
    return (TextWalker(None, skip) if links is None else MarkdownWalker(links, None, skip)).convert(element)


def _content(
    body: LexborNode, mains: list[LexborNode], hidden: frozenset[int], walker: MakeWalker, title: str
) -> list[str]:
    blocks = [block for root in mains for block in walker(Boilerplate(root, is_main=True), hidden).blocks(root)]
    if sum(map(len, blocks)) < _MIN_MAIN_LENGTH:
        return walker(Boilerplate(body, is_main=False), hidden).blocks(body)
    # The page's own heading may stand in a banner above its main part.
    if mains[0].css_first("h1") is None and (heading := body.css_first("h1")) is not None:
        words = " ".join(convert_element(heading).split())
        is_new = not any(words in block for block in blocks)
        if words and title.startswith(words) and is_new and heading.css_first("a[href]") is None:
            return walker().blocks_of(heading) + blocks
    return blocks


def _is_shell(document: "Document", blocks: list[str]) -> bool:
    if len(blocks) > _MAX_SHELL_TEXT or sum(map(len, blocks)) > _MAX_SHELL_TEXT:
        return False
    from spongescrapy.net.render.shells import is_shell  # Loads the job's schema, which the pool has no other use for.

    return is_shell(document)
