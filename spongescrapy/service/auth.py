"""Who may ask: the Host name, the origin and the token. It stands before every route."""

import base64
import hashlib
import hmac
import re
from collections.abc import Collection
from contextlib import suppress
from urllib.parse import unquote

from starlette.datastructures import MutableHeaders
from starlette.requests import Request
from starlette.responses import HTMLResponse, JSONResponse, RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

_LOOPBACK_NAMES = ("localhost", "127.0.0.1", "::1")
_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; "
    "connect-src 'self'; base-uri 'none'; form-action 'self'; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cache-Control": "no-store",
}
_STYLE = (
    ":root{color-scheme:light dark;font:1rem/1.5 system-ui,sans-serif}"
    "main{max-width:26rem;margin:18vh auto;padding:1rem}"
    "input,button{font:inherit;padding:.5rem .8rem;margin-top:.5rem;box-sizing:border-box;width:100%}"
    "h1{font-size:min(2rem,9vw)}"
)
_STYLE_HASH = base64.b64encode(hashlib.sha256(_STYLE.encode()).digest()).decode()
# With no `action`, the form keeps the address's fragment, and so does the redirect: a bookmark leads to its page.
_TOKEN_PAGE = f"""<!doctype html><html lang="en"><meta charset="utf-8"><title>SpongeScrapy</title>
<meta name="viewport" content="width=device-width,initial-scale=1"><style>{_STYLE}</style>
<main><h1>SpongeScrapy</h1><p>NOTE Paste the link that <code>sponge serve</code> printed, or its token.</p>
<form><label>Link or token <input name="token" type="password" required autofocus></label>
<button>Sign in</button></form></main></html>"""


def fault(status: int, detail: str, headers: dict[str, str] | None = None) -> Response:
    return JSONResponse({"detail": detail, "mistakes": []}, status, headers)


class AuthMiddleware:
    """Checks the Host header, the origin and the token of every request."""

    def __init__(self, app: ASGIApp, token: str, host_names: Collection[str]) -> None:
        self._app = app
        self._token = token
        # Browsers send a cookie to every port of its host, so it is not the token itself.
        self._session = hmac.new(token.encode(), b"session", "sha256").hexdigest()
        self._host_names = {*_LOOPBACK_NAMES, *(_name_in(name.lower()) for name in host_names)}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                for name, value in _HEADERS.items():
                    headers.setdefault(name, value)
            await send(message)

        answer = self._answer(Request(scope)) if scope["type"] == "http" else None
        await (answer or self._app)(scope, receive, send_with_headers)

    def _answer(self, request: Request) -> Response | None:
        """None lets the request through."""
        path, host = request.scope["path"], request.headers.get("host", "").lower()
        name = _name_in(host)
        if name not in self._host_names and name != request.scope["server"][0]:
            return fault(421, "The service does not answer to this Host name. Its operator can pass --allow-host.")
        is_front_door = path == "/" and request.method == "GET"
        if _is_foreign(request, host, is_front_door):
            return fault(403, "Requests from another origin are refused.")
        cookie = f"sponge-{request.scope['server'][1]}"
        if is_front_door and (offered := request.query_params.get("token")) is not None:
            if not any(_equal(each, self._token) for each in _readings(offered)):
                return _token_page("That token is wrong.")
            answer = RedirectResponse("/", 303)
            is_tls = request.scope["scheme"] == "https"
            answer.set_cookie(cookie, self._session, httponly=True, samesite="strict", secure=is_tls)
            return answer
        if path == "/sign-out" and request.method == "POST":
            answer = RedirectResponse("/", 303)
            answer.delete_cookie(cookie, httponly=True, samesite="strict")
            return answer
        if path == "/health" or _equal(_token_of(request), self._token):
            return None
        if _equal(request.cookies.get(cookie, ""), self._session):
            return None
        if is_front_door:
            return _token_page("")
        # Data Sponge's clients may wait for this challenge. Elsewhere it would open a browser's own dialog.
        scheme = "Basic" if path.split("/")[1:2] == ["job"] else "Bearer"
        detail = "The token is missing or wrong. Send it as `Authorization: Bearer TOKEN`, or as a Basic password."
        return fault(401, detail, {"WWW-Authenticate": f'{scheme} realm="sponge"'})


def _name_in(host: str) -> str:
    """Without a port. A flag may give an IPv6 address with no brackets."""
    if host.startswith("["):
        return host[1:].partition("]")[0]
    return host.partition(":")[0] if host.count(":") == 1 else host


def _is_foreign(request: Request, host: str, is_front_door: bool) -> bool:
    origin = request.headers.get("origin")
    if origin is not None and origin.lower() not in (f"http://{host}", f"https://{host}"):
        return True
    is_link = is_front_door and request.headers.get("sec-fetch-dest") == "document"
    return request.headers.get("sec-fetch-site") in ("cross-site", "same-site") and not is_link


def _token_of(request: Request) -> str:
    scheme, _, value = request.headers.get("authorization", "").partition(" ")
    if scheme.lower() == "basic":
        with suppress(ValueError):
            return base64.b64decode(value).decode().partition(":")[2]
    return value.strip() if scheme.lower() == "bearer" else ""


def _readings(offered: str) -> list[str]:
    """What was pasted into the token box, and the token in it if it is a link."""
    return [offered.strip(), *map(unquote, re.findall(r"[?&]token=([^&#\s]+)", offered))]


def _equal(offered: str, secret: str) -> bool:
    return hmac.compare_digest(offered.encode(errors="replace"), secret.encode())


def _token_page(note: str) -> Response:
    policy = f"default-src 'none'; style-src 'sha256-{_STYLE_HASH}'; form-action 'self'; frame-ancestors 'none'"
    headers = {"Content-Security-Policy": policy, "WWW-Authenticate": 'Bearer realm="sponge"'}
    return HTMLResponse(_TOKEN_PAGE.replace("NOTE", note), 401, headers)
