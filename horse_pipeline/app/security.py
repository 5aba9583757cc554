"""Who may use the app: this computer's own pages and scripts, and with the secret, other devices."""

import os
import secrets
from collections.abc import Awaitable, Callable

from starlette.requests import Request
from starlette.responses import HTMLResponse, PlainTextResponse, RedirectResponse, Response

from horse_pipeline.app.pages import TEMPLATES
from horse_pipeline.home import Home

LOOPBACK_NAMES = ("127.0.0.1", "localhost", "::1")
LARGEST_REQUEST_BYTES = 12_000_000
SECRET_LETTERS = "abcdefghjkmnpqrstuvwxyz23456789"
COOKIE_AGE_S = 90 * 86_400
HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; connect-src 'self'; style-src 'unsafe-inline'; img-src 'self' data:; "
        "form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
    ),
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}


def stored_secret(home: Home) -> str:
    """Made on first use, and readable only by its owner. Deleting its file shuts every device out."""
    path = home.root / "raceday" / "secret"
    if not (path.exists() and path.read_text(encoding="utf-8").strip()):
        path.parent.mkdir(parents=True, exist_ok=True)
        groups = ("".join(secrets.choice(SECRET_LETTERS) for _ in range(4)) for _ in range(4))
        with open(path, "w", encoding="utf-8", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
            file.write("-".join(groups))
    return path.read_text(encoding="utf-8").strip()


class Guard:
    """Middleware. Without a secret it answers only to loopback's names, which defeats DNS rebinding."""

    def __init__(self, secret: str | None) -> None:
        self.secret = secret

    async def __call__(self, request: Request, call_next: Callable[[Request], Awaitable[Response]]) -> Response:
        response = self._refusal(request) or await call_next(request)
        response.headers.update(HEADERS)
        return response

    def _refusal(self, request: Request) -> Response | None:
        headers, is_read = request.headers, request.method in ("GET", "HEAD")
        if not self.secret and request.url.hostname not in LOOPBACK_NAMES:
            return PlainTextResponse("Open the app at 127.0.0.1, or start it with `horse-pipeline ui --phone`.", 403)
        # Browsers say where a request comes from. Another site, or another port, may link here and do nothing else.
        is_foreign = headers.get("sec-fetch-site", "none") not in ("none", "same-origin") or (
            "origin" in headers and headers["origin"].partition("://")[2] != headers.get("host")
        )
        if is_foreign and not (is_read and headers.get("sec-fetch-dest") == "document"):
            return PlainTextResponse("Requests from other sites are refused.", 403)
        if self.secret and request.url.path != "/health" and (refusal := self._without_secret(request)):
            return refusal
        if "transfer-encoding" in headers:
            return PlainTextResponse("A request must give its Content-Length.", 411)
        if int(headers.get("content-length", 0)) > LARGEST_REQUEST_BYTES:
            return PlainTextResponse(f"That is over the limit of {LARGEST_REQUEST_BYTES // 1_000_000} MB.", 413)
        return None

    def _without_secret(self, request: Request) -> Response | None:
        cookie = f"horse_pipeline_{request.url.port or 80}"
        if self._is_secret(given := request.query_params.get("secret", "").strip()) and request.method == "GET":
            response = RedirectResponse("/", 303)
            response.set_cookie(cookie, given, max_age=COOKIE_AGE_S, httponly=True, samesite="lax")
            return response
        bearer = request.headers.get("authorization", "").removeprefix("Bearer ")
        if self._is_secret(request.cookies.get(cookie, "")) or self._is_secret(bearer):
            return None
        return HTMLResponse(TEMPLATES.get_template("login.html").render(is_wrong=bool(given)), 401)

    def _is_secret(self, text: str) -> bool:
        return secrets.compare_digest(text.encode(), str(self.secret).encode())
