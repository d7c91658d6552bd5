"""Keeps a page's text from acting on the terminal that shows it."""

import logging
import re
import sys

ERASE_LINE = "\r\x1b[K"
_CONTROLS = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: str) -> str:
    """Spells out control characters, all but tab and line feed."""
    return _CONTROLS.sub(lambda match: match[0].encode("unicode_escape").decode(), text)


def one_line(text: str) -> str:
    return printable(text).replace("\n", "\\n")


class ConsoleHandler(logging.Handler):
    """Plain lines. On a terminal they take the place of the progress line, which is then drawn again."""

    def __init__(self) -> None:
        super().__init__()
        self.erases_line = sys.stderr.isatty()

    def emit(self, record: logging.LogRecord) -> None:
        prefix = "Warning: " if record.levelno == logging.WARNING else ""
        try:
            sys.stderr.write(f"{ERASE_LINE if self.erases_line else ''}{prefix}{printable(self.format(record))}\n")
            sys.stderr.flush()
        except OSError:
            pass  # Nobody is listening, and the crawl goes on.


def log_to_console() -> None:
    logging.basicConfig(handlers=[ConsoleHandler()], format="%(message)s", level=logging.WARNING)
    logging.getLogger("spongescrapy").setLevel(logging.INFO)
