"""The login form of a page, and what a browser would post for it."""

from collections.abc import Collection, Iterator, Mapping
from typing import TYPE_CHECKING, NamedTuple
from urllib.parse import urlencode

from frostwork import encoding as whatwg

from spongescrapy.web.document import Document
from spongescrapy.web.urls import normalize

if TYPE_CHECKING:
    from selectolax.lexbor import LexborNode

_BUTTONS = ("submit", "image", "button", "reset")


class Form(NamedTuple):
    action: str | None
    """None for a form that posts to the page that shows it."""
    filled: list[tuple[str, str]]
    """What it posts as it stands: hidden fields, defaults, and its first button."""
    asked: frozenset[str]
    """The names of the fields that a person fills in."""
    has_password: bool
    codec: str

    def body(self, fields: Mapping[str, str]) -> bytes:
        pairs = [*((name, value) for name, value in self.filled if name not in fields), *fields.items()]
        return urlencode(pairs, encoding=self.codec, errors="xmlcharrefreplace").encode()


def forms_of(document: Document) -> list[Form]:
    return [_form(node, document) for node in document.tree.css("form")] if document.is_html else []


def login_form(document: Document, names: Collection[str]) -> Form | None:
    """The form that asks for most of `names` and least else, so not the search box nor the sign-up form."""
    candidates = [form for form in forms_of(document) if form.has_password or form.asked.intersection(names)]
    return max(
        candidates,
        key=lambda form: (len(form.asked.intersection(names)), form.has_password, -len(form.asked)),
        default=None,
    )


def _form(node: "LexborNode", document: Document) -> Form:
    filled, asked, has_password, pressed = [], set(), False, False
    for control in _controls(node, document):
        attributes = control.attributes
        default = "submit" if control.tag == "button" else "text"
        name, kind = attributes.get("name"), (attributes.get("type") or default).lower()
        has_password |= kind == "password"
        if kind in _BUTTONS:
            if kind == "submit" and not pressed and name:
                filled.append((name, attributes.get("value") or ""))
            pressed |= kind == "submit"
        elif name:
            if kind not in ("hidden", "checkbox"):
                asked.add(name)
            if "disabled" not in attributes and (value := _value(control, kind)) is not None:
                filled.append((name, value))
    action = (node.attributes.get("action") or "").strip()
    target = None if not action or action.startswith(("#", "javascript:")) else normalize(action, document.base_url)
    codec = None if document.encoding.startswith(("UTF-", "replacement")) else whatwg.codec_name(document.encoding)
    return Form(target, filled, frozenset(asked), has_password, codec or "utf-8")


def _controls(node: "LexborNode", document: Document) -> Iterator["LexborNode"]:
    selector = "input, button, select, textarea"
    # A form that opens between a table's rows is closed at once by the parser, and its fields follow it.
    is_emptied = node.child is None and node.parent is not None and node.parent.tag in ("table", "tbody", "tr")
    holder = node
    while is_emptied and holder.tag != "table" and holder.parent is not None:
        holder = holder.parent
    yield from (control for control in holder.css(selector) if "form" not in control.attributes)
    if node.id:
        yield from (control for control in document.tree.css("[form]") if control.attributes["form"] == node.id)


def _value(control: "LexborNode", kind: str) -> str | None:
    attributes = control.attributes
    if control.tag == "textarea":
        return control.text()
    if control.tag == "select":
        option = control.css_first("option[selected]") or control.css_first("option")
        return None if option is None else option.attributes.get("value", option.text().strip()) or ""
    if kind in ("checkbox", "radio"):
        return (attributes.get("value") or "on") if "checked" in attributes else None
    return attributes.get("value") or ""
