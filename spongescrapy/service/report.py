"""A run as one HTML file, which holds its data and the web UI's own view code."""

import base64
import hashlib
import html
import re
from importlib.resources import files
from typing import Any

import orjson

_IMPORT = re.compile(r'^import (\{[^}]*\}) from "\./([\w.]+)";$', re.MULTILINE)
_EXPORT = re.compile(r"^export ((?:async )?\w+\*? (\w+))", re.MULTILINE)


def render(contents: dict[str, Any]) -> str:
    """The page. Its policy lets it run its own script and style, and load nothing."""
    script = "const modules = {};\n" + _bundle("report.js", set())
    style = "".join(map(_static, ("base.css", "run.css", "audit.css")))
    policy = f"default-src 'none'; script-src '{_hash(script)}'; style-src '{_hash(style)}'; img-src data:"
    icon = base64.b64encode(_static("icon.svg").encode()).decode()
    # With no "<" left, no page text can end the element or open a comment in it.
    data = orjson.dumps(contents).decode().replace("<", "\\u003c")
    return f"""<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="{policy}; base-uri 'none'; form-action 'none'">
<meta http-equiv="X-DNS-Prefetch-Control" content="off">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>{html.escape(contents["name"])}, run {contents["summary"]["run"]} · SpongeScrapy</title>
<link rel="icon" href="data:image/svg+xml;base64,{icon}">
<style>{style}</style>
<main><noscript>This report needs JavaScript.</noscript></main>
<script type="application/json" id="contents">{data}</script>
<script type="module">{script}</script>
</html>
"""


def _static(name: str) -> str:
    return (files("spongescrapy.service") / "static" / name).read_text(encoding="utf-8")


def _bundle(name: str, included: set[str]) -> str:
    """A module after those that it imports, each as a function whose result is its exports."""
    if name in included:
        return ""
    included.add(name)
    source = _static(name)
    imported = "".join(_bundle(each, included) for _, each in _IMPORT.findall(source))
    exports = ", ".join(each for _, each in _EXPORT.findall(source))
    body = _EXPORT.sub(r"\1", _IMPORT.sub(r'const \1 = modules["\2"];', source))
    return f'{imported}modules["{name}"] = (() => {{\n{body}return {{ {exports} }};\n}})();\n'


def _hash(text: str) -> str:
    return "sha256-" + base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()
