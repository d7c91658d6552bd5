"""Documentation generators, which mark their content so well that it needs no search."""

import re
from typing import NamedTuple

from selectolax.lexbor import LexborHTMLParser


class Generator(NamedTuple):
    content: str = ""
    """A selector for the content, where the page's `main` is missing or holds more."""
    noise: str = ""
    """A selector for the controls inside it."""


_GENERATORS = {
    "mkdocs": Generator("article.md-content__inner", ".md-content__button, .md-source-file, .md-feedback"),
    "zensical": Generator("article.md-content__inner", ".md-content__button, .md-source-file, .md-feedback"),
    "docusaurus": Generator(".theme-doc-markdown"),
    "doxygen": Generator("div.header, div.contents"),
    "rustdoc": Generator("", "a.src, a.tooltip, summary.hideme, #copy-path, .sub-heading, .rustdoc-breadcrumbs"),
    **dict.fromkeys(("docutils", "javadoc", "antora", "asciidoctor", "docbook", "vitepress", "starlight"), Generator()),
    **dict.fromkeys(("makeinfo", "texi2any", "pdoc", "exdoc", "pandoc", "quarto"), Generator()),
}
_FIRST_WORD = re.compile(r"[a-z0-9]+").match
_is_sphinx_script = re.compile(r"documentation_options|/doctools\.js").search


def generator_of(tree: LexborHTMLParser) -> Generator | None:
    """Goes by the `generator` that the head names, or else by the scripts that it loads."""
    found = None
    for node in tree.head.iter() if tree.head is not None else ():
        if node.tag not in ("meta", "script"):
            continue
        attributes = node.attributes
        if (attributes.get("name") or "").lower() == "generator":
            name = (attributes.get("content") or "").lower()
            if (word := _FIRST_WORD(name)) and word[0] in _GENERATORS:
                return _GENERATORS[word[0]]
        elif _is_sphinx_script(attributes.get("src") or ""):
            found = Generator()
    return found
