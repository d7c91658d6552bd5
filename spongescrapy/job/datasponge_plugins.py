"""Data Sponge's plugin classes, and the native plugins that do their work."""

import re
from collections.abc import Callable
from typing import Any

from spongescrapy.job.datasponge import Translation
from spongescrapy.job.mistakes import did_you_mean, quoted
from spongescrapy.job.options import without_nulls

_PACKAGE = "org.cataractsoftware.datasponge."
_OUTPUT_TOPIC = "datasponge.output.topic"
_CURES = {
    "extractor": 'Port it to Python, for the "script" extractor',
    "enhancer": 'Port it to Python, for the "script" enhancer',
    "writer": 'Use a built-in writer ("sql" for JDBC, "csv", "jsonl", ...) or a Python class by its dotted path',
}
Plugin = dict[str, Any]


class _Properties:
    """One plugin's `pluginProperties`. It notes which were read, and which native option each became."""

    def __init__(self, given: dict[str, Any], key: str, result: Translation) -> None:
        self._given, self._key, self._result = without_nulls(given), f"{key}.pluginProperties", result
        self._known: list[str] = []
        self.origins: dict[str, str] = {}
        self.sound = True

    def text(self, name: str, default: str | None = None, *, becomes: str = "") -> str:
        """With no default, the property is required."""
        self._known.append(name)
        self.origins[becomes] = f"{self._key}.{name}"
        value = self._given.get(name, default)
        if value is None or isinstance(value, dict | list):
            self.refuse(name, "is missing, and has no default. Add it." if value is None else "must be text.")
            return default or ""
        return str(value).lower() if isinstance(value, bool) else str(value)

    def flag(self, name: str, default: str) -> bool:
        return self.text(name, default).lower() == "true"

    def length(self, name: str) -> int:
        text = self.text(name, "10").strip()
        if re.fullmatch(r"[0-9]{1,9}", text):
            return int(text)
        self.refuse(name, "must be a whole number of characters.")
        return 0

    def choice(self, name: str, choices: tuple[str, ...]) -> str:
        """The first choice is the default."""
        value = self.text(name, choices[0]).strip().lower()
        if value not in choices:
            self.refuse(name, f"must be one of {', '.join(choices)}.")
        return value

    def refuse(self, name: str, message: str) -> None:
        self.sound = False
        self._result.mistakes.append((f"{self._key}.{name}", message))

    def warn_of_unread(self) -> None:
        for name in sorted(self._given.keys() - self._known):
            warning = f"means nothing to this class, and is ignored. {did_you_mean(name, self._known)}"
            self._result.warnings.append((f"{self._key}.{name}", warning.rstrip()))


def translate_plugins(old: dict[str, Any], result: Translation) -> None:
    job = result.job
    if "dataExtractor" in old:
        _add(old["dataExtractor"], "dataExtractor", "extractor", result)
    enhancers = old.get("dataEnhancers", [])
    for index, enhancer in enumerate(enhancers if isinstance(enhancers, list) else [enhancers]):
        _add(enhancer, f"dataEnhancers.{index}", "enhancer", result)
    if "dataWriter" in old:
        _add(old["dataWriter"], "dataWriter", "writer", result)
    if "coordinatorDataWriter" not in old:
        return
    if job.get("writers") == [{"type": "stomp", "destination": f"/topic/{_OUTPUT_TOPIC}"}]:
        del job["writers"], result.origins["writers.0.url"]
        _add(old["coordinatorDataWriter"], "coordinatorDataWriter", "writer", result)
    else:
        warning = f"is left out: it gets only what a JmsDataWriter sends to {_OUTPUT_TOPIC}."
        result.warnings.append(("coordinatorDataWriter", warning))


def _add(old: Any, key: str, kind: str, result: Translation) -> None:
    if not isinstance(old, dict) or not isinstance(old.get("className"), str):
        result.mistakes.append((key, 'must be one object with a "className".'))
        return
    name, given = old["className"].strip(), old.get("pluginProperties") or {}
    classes = {f"{_PACKAGE}{kind}.{short}": make for short, make in _CLASSES[kind].items()}
    if name not in classes:
        short = name.rpartition(".")[2]
        guess = "" if short.startswith(("Groovy", "Jdbc")) else did_you_mean(short, _CLASSES[kind])
        guess = guess.replace('"', f'"{_PACKAGE}{kind}.', 1)
        message = f"{quoted(name)} is Java or Groovy code, which cannot run here. {_CURES[kind]} in a native job."
        result.mistakes.append((f"{key}.className", f"{message} {guess}".rstrip()))
    elif not isinstance(given, dict):
        result.mistakes.append((f"{key}.pluginProperties", "must be an object."))
    else:
        properties = _Properties(given, key, result)
        plugin = classes[name](properties, result.job)
        properties.warn_of_unread()
        if properties.sound:
            plugins = result.job.setdefault(f"{kind}s", [])
            native = f"{kind}s.{len(plugins)}"
            plugins.append(plugin)
            result.origins |= {f"{native}.{option}": origin for option, origin in properties.origins.items()}
            result.origins[native] = key


def _search(properties: _Properties, job: dict[str, Any]) -> Plugin:
    prefix = "textsearchextractor."
    plugin = {
        "type": "search",
        "text": properties.text(prefix + "searchstring", becomes="text"),
        "mode": properties.choice(prefix + "mode", ("fulltext", "all", "first", "last")),
        "case_sensitive": not properties.flag(prefix + "ignorecase", "true"),
        "context": max(properties.length(prefix + "prefixlength"), properties.length(prefix + "suffixlength")),
    }
    if plugin["mode"] == "all":
        plugin["overlapping"] = True
    endings = [ending.strip() for ending in properties.text(prefix + "supportedfiletypes", "").split(",")]
    if any(endings):
        plugin["urls"] = ["^(?!file:)", f"(?i)(?:{'|'.join(map(re.escape, filter(None, endings)))})$"]
    return plugin


def _dedup(properties: _Properties, job: dict[str, Any]) -> Plugin:
    if detector := properties.text("customDetector", ""):
        problem = f"{quoted(detector)} is Java code, which cannot run here."
        properties.refuse("customDetector", f"{problem} {_CURES['enhancer']} in a native job.")
    return {"type": "dedup", "fields": ["id"]}


def _csv(properties: _Properties, job: dict[str, Any]) -> Plugin:
    path = properties.text("csvwriter.filename", becomes="path")
    names = [name.strip() for name in properties.text("csvwriter.fieldorder", becomes="fields").split(";")]
    fulltext = any(extractor.get("mode") == "fulltext" for extractor in job.get("extractors", []))
    return {
        "type": "csv",
        "path": path,
        "fields": [_column(name, fulltext) for name in names if name],
        "header": properties.flag("csvwriter.includeheader", "false"),
        "append": properties.choice("csvwriter.mode", ("overwrite", "append")) == "append",
        "delimiter": properties.text("csvwriter.delimiter", ",", becomes="delimiter"),
    }


def _column(name: str, fulltext: bool) -> str | dict[str, str]:
    if link := re.fullmatch(r"link([0-9]+)", name):
        return {"name": name, "field": f"anchors.{link[1]}.url"}
    renamed = {"matchStartIdx": "index", "matchText": "text" if fulltext else "context"}
    return {"name": name, "field": renamed[name]} if name in renamed else name


def _stomp(properties: _Properties, job: dict[str, Any]) -> Plugin:
    properties.origins["url"] = ""  # No key of Data Sponge's holds it.
    return {"type": "stomp", "destination": "/topic/" + properties.text("jmsDestination", becomes="destination")}


def _plain(native: str) -> Callable[[_Properties, dict[str, Any]], Plugin]:
    return lambda properties, job: {"type": native}


_CLASSES: dict[str, dict[str, Callable[[_Properties, dict[str, Any]], Plugin]]] = {
    "extractor": {
        "HyperlinkExtractor": _plain("links"),
        "PdfTextExtractor": _plain("pdf"),
        "DirectoryExtractor": _plain("directory"),
        "TextSearchExtractor": _search,
    },
    "enhancer": {"DeduplicationEnhancer": _dedup},
    "writer": {"PrintWriter": _plain("print"), "CsvFileWriter": _csv, "JmsDataWriter": _stomp},
}
