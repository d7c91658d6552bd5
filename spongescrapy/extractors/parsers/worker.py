"""A process of the pool. Its argument is the descriptor of a socket that brings documents and takes answers."""

import contextlib
import importlib
import logging
import os
import resource
import signal
import socket
import sys
import warnings
from collections.abc import Callable
from typing import Any

import orjson

from spongescrapy.extractors.parsers.wire import LENGTH, DocumentError, ParseRequest
from spongescrapy.extractors.values import plain_record
from spongescrapy.tether import exit_with_parent

Parser = Callable[[bytes, ParseRequest], dict[str, Any] | bytes | None]
"""Gives the contents, or a whole answer as JSON."""


def serve(descriptor: int) -> None:
    for stop in (signal.SIGINT, signal.SIGTERM):
        signal.signal(stop, signal.SIG_IGN)
    exit_with_parent(0)
    os.nice(5)  # The crawl goes first: it is what brings the next document.
    logging.disable()
    warnings.simplefilter("ignore")
    with contextlib.suppress(ConnectionError, EOFError), socket.socket(fileno=descriptor) as connection:
        parsers: dict[str, Parser] = {}
        stream = connection.makefile("rb")

        def receive() -> bytes:
            if len(head := stream.read(LENGTH.size)) < LENGTH.size:
                raise EOFError
            return stream.read(LENGTH.unpack(head)[0])

        while True:
            order = ParseRequest(*orjson.loads(receive()))
            if order.format not in parsers:
                parsers[order.format] = importlib.import_module(f"{__package__}.{order.format}").parse
                connection.sendall(LENGTH.pack(0))
            answer = _answer(parsers[order.format], receive(), order)
            connection.sendall(LENGTH.pack(len(answer)) + answer)


def _answer(parse: Parser, body: bytes, order: ParseRequest) -> bytes:
    before = resource.getrlimit(resource.RLIMIT_DATA)
    try:
        try:
            with contextlib.suppress(ValueError, OSError):  # The system's own limit is lower, or it has none to set.
                resource.setrlimit(resource.RLIMIT_DATA, (order.max_memory, before[1]))
            contents = parse(body, order)
        finally:
            resource.setrlimit(resource.RLIMIT_DATA, before)
        if isinstance(contents, bytes):
            return contents
        return orjson.dumps({"contents": contents and plain_record({"format": order.format, **contents})})
    except MemoryError:
        error, spent = f"parsing needs more than max_memory, which is {order.max_memory:,} bytes", True
    except DocumentError as fault:
        error, spent = str(fault), False
    except Exception as fault:
        error, spent = f"the document is damaged ({type(fault).__name__}: {str(fault)[:200]})", False
    return orjson.dumps(plain_record({"error": " ".join(error.split()), "spent": spent}))


if __name__ == "__main__":
    serve(int(sys.argv[1]))
