"""A page's text or Markdown, with or without its boilerplate."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any, Literal

from selectolax.lexbor import LexborNode

from spongescrapy.extractors.conversion import formulas, streaming
from spongescrapy.extractors.conversion.boilerplate import Boilerplate
from spongescrapy.extractors.conversion.chunking import chunks_of
from spongescrapy.extractors.conversion.content.generators import Generator, generator_of
from spongescrapy.extractors.conversion.destinations import Destinations, NoDestinations
from spongescrapy.extractors.conversion.markdown import MarkdownWalker
from spongescrapy.extractors.conversion.visibility import hidden_and_main, hidden_in, outermost
from spongescrapy.extractors.conversion.walker import TextWalker
from spongescrapy.net.render.shells import MIN_TEXT, is_shell
from spongescrapy.web.trees import pruned

if TYPE_CHECKING:
    from spongescrapy.web.document import Document

SHELL = 'The page has scripts and next to no text. If they build it, set http.render to "auto".'
NOTHING_KEPT = "No selector in `keep` matches, so the page gives no text."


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
    generator = generator_of(tree)
    if generator is None and streaming.is_streamed(document.body):
        tree = streaming.assembled(tree)
    tree = formulas.with_script_tags(tree, document.body)
    if drop:
        tree = pruned(tree, list(drop))
    walker: MakeWalker = partial(TextWalker, landmarks=max_chars is not None)
    if markdown:
        destinations = Destinations(document.base_url, document.resolve) if links else NoDestinations()
        walker = partial(MarkdownWalker, destinations, landmarks=max_chars is not None)
    blocks: list[str] = []
    note = None
    if (body := tree.body) is not None:
        if keep:
            if not (kept := outermost(tree.css(", ".join(keep)))):
                return {"records": [], "note": SHELL if _is_shell(document, walker().blocks(body)) else NOTHING_KEPT}
            blocks = [block for node in kept for block in walker(None, hidden_in(node) - {node.mem_id}).blocks_of(node)]
        elif main and generator is not None:
            blocks = _generated_content(body, generator, walker)
        elif main:
            title = (document.title or "") if title is None else title
            blocks = _found_content(body, title, walker, article=main == "article")
        if not (blocks or keep):  # Rather the boilerplate, or what a script would reveal, than nothing.
            blocks = walker(None, hidden_and_main(body)[0]).blocks(body) or walker().blocks(body)
        note = SHELL if not keep and _is_shell(document, blocks) else None
    records = [{"text": "\n\n".join(blocks)}] if max_chars is None else chunks_of(blocks, max_chars)
    return {"records": records, "note": note}


def convert_element(element: LexborNode, links: Destinations | None = None, skip: frozenset[int] = frozenset()) -> str:
    """All that is in it but the `mem_id`s in `skip`: as Markdown if there are `links` to ask, else as plain text."""
    return (TextWalker(None, skip) if links is None else MarkdownWalker(links, None, skip)).convert(element)


def _found_content(body: LexborNode, title: str, walker: MakeWalker, *, article: bool) -> list[str]:
    # Each process of the pool would load these, and a site of documentation needs none of them.
    from spongescrapy.extractors.conversion.content.layout import layout_of
    from spongescrapy.extractors.conversion.content.selection import left_out, main_blocks

    hidden, mains = hidden_and_main(body)
    layout = layout_of(body, hidden, mains, title)
    return walker(None, hidden | left_out(layout, main_blocks(layout, article=article)), is_main=True).blocks(body)


def _generated_content(body: LexborNode, generator: Generator, walker: MakeWalker) -> list[str]:
    roots = outermost(body.css(generator.content)) if generator.content else []
    if not roots and (marked := body.css_first(":is(main, [role=main])")) is not None:
        roots = [marked]
    blocks = []
    for root in roots or [body]:
        hidden = hidden_in(root) | {node.mem_id for node in (root.css(generator.noise) if generator.noise else ())}
        blocks += walker(Boilerplate(root, is_main=bool(roots)), hidden, is_main=True).blocks(root)
    return blocks


def _is_shell(document: "Document", blocks: list[str]) -> bool:
    return len(blocks) < MIN_TEXT and sum(map(len, blocks)) < MIN_TEXT and is_shell(document)
