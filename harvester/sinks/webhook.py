"""An HTTP endpoint, to which events are POSTed as Standard Webhooks specifies."""

import base64
import hashlib
from dataclasses import dataclass
from datetime import UTC, datetime
from urllib.parse import unquote_to_bytes, urlsplit

import orjson
from standardwebhooks import Webhook as Signer

from harvester.core.errors import InputError, RefusedError, SinkError
from harvester.core.model import Code, Row
from harvester.core.settings import Options, option
from harvester.formats import urls
from harvester.sinks.sink import Sink
from harvester.web.fetch import FetchError, Response
from harvester.web.guard import Guard
from harvester.web.transport import Transport

_SECONDS = 30.0  # for a request and its answer; Standard Webhooks advises 15 to 30
_REQUESTS = Options(timeout=_SECONDS, idle_timeout=_SECONDS)
_BASE64 = r"(?=[^=\s])(?:[A-Za-z0-9+/]{4})*(?:[A-Za-z0-9+/]{2,3}={0,2})?"
_SECRET = (rf"|\s*(?:whsec_)?{_BASE64}\s*", "whsec_ and then a key in Base64")
_ADVICE = {
    **dict.fromkeys(range(300, 400), "redirects are not followed, so give the final --url"),
    **dict.fromkeys((401, 403), "check --secret and --url"),
}
_REFUSALS = (400, 413, 422)  # these blame the body, and so perhaps a single event


@dataclass
class Webhook(Sink):
    example = "--group search --follow \\\n    --url https://example.com/hook"

    url: str = option("", "Sink", "webhook: where to POST the events.", "URL", secret=True)
    secret: str = option(
        "", "Sink", "webhook: the key that signs each request.", "whsec_...", form=_SECRET, secret=True
    )
    batch: int = option(1000, "Sink", "webhook: the most events in one request.", "N")

    def open(self) -> None:
        if not (url := urls.normalize(self.url)):
            raise InputError("give --url, the http:// or https:// address that takes the events")
        self._url, self._shown = url, f"the webhook at {urls.origin(url)}"  # the rest of it often holds a token
        self._guard = Guard(opened=frozenset({(urls.host(url), urls.port(url))}))
        self._signer = Signer(self.secret.strip()) if self.secret else None
        self._size = self.batch
        self._transport, self._headers = Transport(), {"Content-Type": "application/json"}
        if user := urlsplit(url).netloc.rpartition("@")[0]:
            credentials = unquote_to_bytes(user if ":" in user else f"{user}:")
            self._headers["Authorization"] = f"Basic {base64.b64encode(credentials).decode()}"

    def send(self, events: list[Row]) -> None:
        """A request that is refused is halved until one event is to blame. Each that is taken doubles the next."""
        while events:
            some = events[: self._size]
            response = self._post(some)
            answer = f"{self._shown} answered HTTP {response.status}"
            if response.status in (408, 429) or 500 <= response.status < 600:
                raise SinkError(answer, wait=response.retry_after)
            if response.status in _REFUSALS:
                if len(some) == 1:
                    raise RefusedError(answer, events.pop(0))
                self._size = len(some) // 2
                continue
            if response.status >= 300:
                raise InputError(f"{answer}; {_ADVICE.get(response.status, 'check --url, and its own log')}")
            del events[: len(some)]
            self._size = min(self._size * 2, self.batch)

    def _post(self, events: list[Row]) -> Response:
        body, now = orjson.dumps({"events": events}), datetime.now(UTC)
        name = "msg_" + hashlib.sha256(" ".join(event["id"] for event in events).encode()).hexdigest()[:32]
        headers = self._headers | {"webhook-id": name, "webhook-timestamp": str(int(now.timestamp()))}
        if self._signer:
            headers["webhook-signature"] = self._signer.sign(name, now, body)
        try:
            response = self._transport.post(self._url, headers, body, _REQUESTS, self._guard)
        except FetchError as error:
            trouble = f"{self._shown}: {str(error).partition('; ')[0]}"  # less its advice, which is of a site's options
            if error.code is Code.BAD_CERTIFICATE:
                raise InputError(f"{trouble}; REQUESTS_CA_BUNDLE names the certificates to trust") from None
            raise SinkError(trouble) from None
        response.body.close()
        return response
