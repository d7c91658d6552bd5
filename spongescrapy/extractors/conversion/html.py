"""A page's text or Markdown, with or without its boilerplate."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any, Literal

from selectolax.lexbor import LexborNode

from spongescrapy.extractors.conversion import streaming
from spongescrapy.extractors.conversion.boilerplate import Boilerplate
from spongescrapy.extractors.conversion.chunking import chunks_of
from spongescrapy.extractors.conversion.content.generators import Generator, generator_of
from spongescrapy.extractors.conversion.content.layout import layout_of
from spongescrapy.extractors.conversion.content.selection import left_out, main_blocks
from spongescrapy.extractors.conversion.destinations import Destinations, NoDestinations
from spongescrapy.extractors.conversion.markdown import MarkdownWalker
from spongescrapy.extractors.conversion.visibility import hidden_and_main, outermost
from spongescrapy.extractors.conversion.walker import TextWalker
from spongescrapy.web.trees import pruned

if TYPE_CHECKING:
    from spongescrapy.web.document import Document

SHELL = 'The page has scripts and next to no text. If they build it, set http.render to "auto".'
NOTHING_KEPT = "No selector in `keep` matches, so the page gives no text."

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
            if main and (generator := generator_of(tree)) is not None:
                blocks = _generated_content(body, generator, mains, hidden, walker)
            elif main:
                layout = layout_of(body, hidden, mains, (document.title or "") if title is None else title)
                noise = left_out(layout, main_blocks(layout, article=main == "article"))
                blocks = walker(None, hidden | noise, is_main=True).blocks(body)
            # Rather the boilerplate, or what a script would reveal, than nothing.
            blocks = blocks or walker(None, hidden).blocks(body) or walker().blocks(body)
        note = SHELL if _is_shell(document, blocks) else None
    records = [{"text": "\n\n".join(blocks)}] if max_chars is None else chunks_of(blocks, max_chars)
    return {"records": records, "note": note}


def convert_element(element: LexborNode, links: Destinations | None = None, skip: frozenset[int] = frozenset()) -> str:
    """All that is in it but the `mem_id`s in `skip`: as Markdown if there are `links` to ask, else as plain text."""
    return (TextWalker(None, skip) if links is None else MarkdownWalker(links, None, skip)).convert(element)


def _generated_content(
    body: LexborNode, generator: Generator, mains: list[LexborNode], hidden: frozenset[int], walker: MakeWalker
) -> list[str]:
    if generator.content:
        mains = outermost(body.css(generator.content)) or mains
    if generator.noise:
        hidden |= {node.mem_id for node in body.css(generator.noise)}
    walkers = ((root, walker(Boilerplate(root, is_main=bool(mains)), hidden, is_main=True)) for root in mains or [body])
    return [block for root, each in walkers for block in each.blocks(root)]


def _is_shell(document: "Document", blocks: list[str]) -> bool:
    if len(blocks) > _MAX_SHELL_TEXT or sum(map(len, blocks)) > _MAX_SHELL_TEXT:
        return False
    from spongescrapy.net.render.shells import is_shell  # Loads the job's schema, which the pool has no other use for.

    return is_shell(document)
