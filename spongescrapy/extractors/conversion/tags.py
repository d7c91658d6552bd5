"""What each HTML element means for a page's text."""


def _names(text: str) -> frozenset[str]:
    return frozenset(text.split())


HEADINGS = _names("h1 h2 h3 h4 h5 h6")
LISTS = _names("ul ol menu dir")
CODE = _names("code kbd samp tt")
PREFORMATTED = _names("pre xmp listing plaintext")
CONTAINERS = _names("div section nav aside header footer form dialog center")
"""Blocks that may be a part of the page's boilerplate."""
PLAIN_BLOCKS = _names(
    "p body main article address search figure figcaption fieldset legend details summary hgroup hr "
    "li dl dd tr td th thead tbody tfoot caption option"
)
BREAKING = HEADINGS | LISTS | PREFORMATTED | CONTAINERS | PLAIN_BLOCKS | _names("br table dt blockquote")
"""Words on the two sides of these do not run together."""
UNSEEN = _names(
    "script style template head title svg canvas iframe noframes noembed audio video select datalist "
    "annotation annotation-xml rp"
)
