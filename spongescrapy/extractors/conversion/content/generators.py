"""Documentation generators, which mark their content so well that it needs no search."""

from typing import NamedTuple

from selectolax.lexbor import LexborHTMLParser


class Generator(NamedTuple):
    content: str = ""
    """A selector for the content, where the page's `main` is missing or holds more."""
    noise: str = ""
    """A selector for the controls inside it."""


_SPHINX = Generator()
_GENERATORS = {
    "docutils": _SPHINX,
    "mkdocs": Generator("article.md-content__inner", ".md-content__button, .md-source-file, .md-feedback"),
    "zensical": Generator("article.md-content__inner", ".md-content__button, .md-source-file, .md-feedback"),
    "docusaurus": Generator(".theme-doc-markdown"),
    "doxygen": Generator("div.header, div.contents"),
    "rustdoc": Generator("", "a.src, a.tooltip, summary.hideme, #copy-path, .sub-heading, .rustdoc-breadcrumbs"),
    **dict.fromkeys(("javadoc", "antora", "asciidoctor", "docbook", "vitepress", "starlight"), Generator()),
    **dict.fromkeys(("makeinfo", "texi2any", "pdoc", "exdoc", "pandoc", "quarto"), Generator()),
}
_FILES = {"documentation_options": _SPHINX, "/doctools.js": _SPHINX}


def generator_of(tree: LexborHTMLParser) -> Generator | None:
    """Goes by the `generator` that the head names, or else by the files that it loads."""
    found = None
    for node in tree.head.iter() if tree.head is not None else ():
        attributes = node.attributes
        if (attributes.get("name") or "").lower() == "generator":
            name = (attributes.get("content") or "").lower()
            if known := [each for start, each in _GENERATORS.items() if name.startswith(start)]:
                return known[0]
        elif found is None and (file := attributes.get("src")):
            found = next((each for part, each in _FILES.items() if part in file), None)
    return found
