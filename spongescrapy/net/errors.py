"""Every way in which a fetch fails, in plain words and with Heritrix's number for it."""

import errno
import os
import socket
import ssl

from spongescrapy.web.exchange import FIRST_TRY_TIMEOUT, OPEN_FILES, TOO_LARGE, FetchError

NO_DNS, NO_CONNECTION, BROKEN, TIMEOUT, INTERNAL, BAD_URL, EMPTY, BLOCKED = -1, -2, -3, -4, -5, -7, -404, -5001


def bad_request(detail: str) -> FetchError:
    return FetchError("bad request", detail, code=BAD_URL, retry=False)


def bad_response(detail: str) -> FetchError:
    return FetchError("bad answer", detail, code=BROKEN)


def bad_encoding(encoding: str) -> FetchError:
    return FetchError("bad encoding", f"the body is said to be {encoding}, and does not decompress", code=BROKEN)


def cut_short(detail: str) -> FetchError:
    return FetchError("cut short", detail, code=BROKEN)


def no_response() -> FetchError:
    return FetchError("no answer", "the server closed the connection without answering", code=EMPTY)


def too_large(limit: int) -> FetchError:
    return FetchError(TOO_LARGE, f"the body has more than {limit:,} bytes (http.max_bytes)", code=BROKEN, retry=False)


def stopped() -> FetchError:
    return FetchError("download stopped", "a signal handler raised StopDownload", code=BLOCKED, retry=False)


def open_files() -> FetchError:
    """The kind `OPEN_FILES`, for EMFILE and ENFILE wherever in a fetch they come. It does not blame the host."""
    detail = "this process has too many open files: lower concurrency, or raise ulimit -n"
    return FetchError(OPEN_FILES, detail, code=INTERNAL)


def is_out_of_files(error: BaseException) -> bool:
    return _has_errno(error, errno.EMFILE) or _has_errno(error, errno.ENFILE)


def check_open_files() -> None:
    """Raises if no file can be opened just now. For after a call that fails for that reason without saying so."""
    try:
        os.close(os.open(os.devnull, os.O_RDONLY))
    except OSError as error:
        if is_out_of_files(error):
            raise open_files() from None


def _has_errno(error: BaseException, number: int) -> bool:
    # When a name's addresses fail in different ways, only the error's text tells them.
    return isinstance(error, OSError) and (error.errno == number or f"[Errno {number}]" in str(error))


def no_room(error: OSError) -> FetchError:
    if is_out_of_files(error):
        return open_files()
    return FetchError("no room", f"a large body cannot wait in the temporary folder: {error.strerror}", code=INTERNAL)


def silent(seconds: float) -> FetchError:
    return FetchError("timeout", f"the server was silent for {seconds:g} s (http.timeout)", code=TIMEOUT)


def silent_at_first(seconds: float) -> FetchError:
    """The kind `FIRST_TRY_TIMEOUT`: `meta["first_try_timeout"]` ran out before a connection, or before a first byte."""
    return FetchError(FIRST_TRY_TIMEOUT, f"no answer began within {seconds:g} s, on a first try", code=TIMEOUT)


def too_slow(seconds: float) -> FetchError:
    detail = f"the download took more than {seconds:g} s (http.max_time)"
    return FetchError("timeout", detail, code=TIMEOUT, retry=False)


def connect_timeout(where: object, seconds: float) -> FetchError:
    detail = f"no connection to {where} came about in {seconds:g} s"
    return FetchError("connection timeout", detail, code=NO_CONNECTION, unreachable=True)


def dns(host: str, error: OSError) -> FetchError:
    if is_out_of_files(error):
        return open_files()
    unknown = error.errno in (socket.EAI_NONAME, socket.EAI_NODATA)
    detail = f"DNS does not know the name {host}" if unknown else f"the DNS look-up of {host} failed: {error.strerror}"
    return FetchError("dns", detail, code=NO_DNS, unreachable=True)


def no_connection(where: object, error: OSError) -> FetchError:
    if is_out_of_files(error):
        return open_files()
    if _has_errno(error, errno.ECONNREFUSED):
        return refused(where)
    return no_route(where, os.strerror(error.errno).lower() if error.errno else "none of its addresses can be reached")


def refused(where: object) -> FetchError:
    return FetchError("connection refused", f"connection refused by {where}", code=NO_CONNECTION, unreachable=True)


def no_route(where: object, reason: str) -> FetchError:
    return FetchError("no connection", f"no connection to {where}: {reason}", code=NO_CONNECTION, unreachable=True)


def tls(where: object, error: OSError) -> FetchError:
    if not isinstance(error, ssl.SSLError) and is_out_of_files(error):
        return open_files()
    if isinstance(error, ssl.SSLCertVerificationError):
        reason = getattr(error, "verify_message", None) or str(error)
        detail = (
            f"the TLS certificate of {where} is not trusted: {reason.rstrip('.')}. "
            "Name its CA in http.ca_file, or set http.verify_tls to false"
        )
        return FetchError("tls certificate", detail, code=NO_CONNECTION, retry=False, unreachable=True)
    reason = (getattr(error, "reason", None) or "the server hung up").replace("_", " ").lower()
    if reason in ("wrong version number", "record layer failure"):
        reason = "it does not speak TLS on this port"
    return FetchError("tls", f"the TLS handshake with {where} failed: {reason}", code=NO_CONNECTION, unreachable=True)


def proxy(detail: str, *, retry: bool = True) -> FetchError:
    return FetchError("proxy", detail, code=NO_CONNECTION, retry=retry, unreachable=True)


def unusable_proxy(failure: FetchError) -> FetchError:
    if failure.kind == OPEN_FILES:
        return failure
    return proxy(f"the proxy cannot be used: {failure.detail}", retry=failure.retry)


def proxy_refusal(where: object, status: int) -> FetchError:
    if status in (401, 407):
        return proxy(f"the proxy {where} wants a valid user:password@ in its URL (status {status})", retry=False)
    return proxy(f"the proxy {where} opened no tunnel (status {status})")


def private_address(host: str) -> FetchError:
    detail = f"{host} is a private address or leads to one, and this crawl may reach only public ones"
    return FetchError("private address", detail, code=BLOCKED, retry=False, unreachable=True)


def needs_login() -> FetchError:
    detail = "the site asks for the login here, even right after one: this user may not see the page"
    return FetchError("login required", detail, code=BLOCKED, retry=False)


def login_trouble(url: str, reason: str) -> FetchError:
    detail = f"the login at {url} cannot be used just now: {reason}"
    return FetchError("login unavailable", detail, code=NO_CONNECTION, unreachable=True)


def render_timeout(seconds: float) -> FetchError:
    detail = f"the page hung in the browser for {seconds:g} s (http.timeout)"
    return FetchError("render timeout", detail, code=TIMEOUT, retry=False)


def render_crash(detail: str) -> FetchError:
    return FetchError("render crash", detail, code=INTERNAL, retry=False)


def incomplete(reason: str) -> FetchError:
    return FetchError("render incomplete", f"the page may not be whole in the browser: {reason}", code=BROKEN)


def not_loaded(reason: str, *, code: int = BROKEN) -> FetchError:
    """For the browser alone: the page goes on without the resource."""
    return FetchError("not loaded", reason, code=code, retry=False)
