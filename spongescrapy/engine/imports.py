"""Puts off the imports that Scrapy makes for a Twisted reactor and its TLS, which a job's crawl does not use.

With OpenSSL, cryptography and h2, they are a fifth of a short crawl. Each is still made when something needs it.
"""

import sys
from importlib import import_module
from types import ModuleType
from typing import Any

_TWISTED = (("twisted.internet", "asyncioreactor"), ("twisted.web", "http"))
_VERSIONS = "scrapy.utils.versions"


class _LazyModule(ModuleType):
    """Stands in for a module. `importlib.util.LazyLoader` refuses Twisted's, which replace themselves as they load."""

    def __getattr__(self, name: str) -> Any:
        return getattr(import_module(self.__name__), name)


def defer_unused_imports() -> None:
    """Imports Scrapy with stand-ins, which no later import sees. It has no effect once Twisted is imported."""
    if "twisted" in sys.modules:
        return
    for package, name in _TWISTED:
        setattr(import_module(package), name, _LazyModule(f"{package}.{name}"))
    versions = sys.modules[_VERSIONS] = ModuleType(_VERSIONS)
    vars(versions)["get_versions"] = lambda *names: import_module(_VERSIONS).get_versions(*names)
    try:
        import_module("scrapy.utils.log")
    finally:
        del sys.modules[_VERSIONS]
        for package, name in _TWISTED:
            delattr(sys.modules[package], name)
