"""Web Bot Auth: HTTP message signatures (RFC 9421) with an Ed25519 key, in the form that Cloudflare verifies."""

import base64
import hashlib
import secrets
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from types import SimpleNamespace
from typing import Any, Self

import orjson
from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from http_message_signatures import HTTPMessageSignaturesException, HTTPMessageSigner, MappingKeyResolver, algorithms

from harvester.core.errors import InputError
from harvester.core.settings import Signing
from harvester.formats import urls
from harvester.web.identity import DIRECTORY_PATH

_REQUEST_LIFE = timedelta(minutes=5)  # it is signed before the connection is made, which can take a while
_DIRECTORY_LIFE = timedelta(days=1)
_LARGEST_KEY_FILE = 65536


class Signer:
    def __init__(self, key: Ed25519PrivateKey, agent: str = "") -> None:
        """`agent` is the origin that publishes the directory."""
        self.agent = agent
        jwk = {"crv": "Ed25519", "kty": "OKP", "x": _base64url(key.public_key().public_bytes_raw())}
        self.key_id = _base64url(hashlib.sha256(orjson.dumps(jwk)).digest())  # the thumbprint: RFC 8037, A.3
        self.directory = orjson.dumps({"keys": [jwk | {"kid": self.key_id}]})
        keys = MappingKeyResolver(public_keys={}, private_keys={self.key_id: key})
        self._signer = HTTPMessageSigner(signature_algorithm=algorithms.ED25519, key_resolver=keys)

    @classmethod
    def of(cls, signing: Signing) -> Self:
        """Raises `InputError`."""
        return cls(_read_key(signing.signing_key), signing.signature_agent and _origin(signing.signature_agent))

    def request_headers(self, origin: str) -> dict[str, str]:
        # The latest draft makes Signature-Agent a dictionary, which Cloudflare does not verify.
        request = _request(origin, {"Signature-Agent": f'"{self.agent}"'})
        return self._signed(request, ("@authority", "signature-agent"), "web-bot-auth", _REQUEST_LIFE)

    def directory_headers(self, origin: str) -> dict[str, str]:
        """Those of the response that has the directory. They prove that the key's holder publishes it at `origin`."""
        headers = {
            "Content-Type": "application/http-message-signatures-directory+json",
            "Cache-Control": f"max-age={_DIRECTORY_LIFE.total_seconds():.0f}",
        }
        response = SimpleNamespace(status_code=200, headers=headers, request=_request(origin, {}))
        tag = "http-message-signatures-directory"
        return self._signed(response, ('"@authority";req',), tag, _DIRECTORY_LIFE, self.directory)

    def _signed(
        self, message: Any, components: tuple[str, ...], tag: str, life: timedelta, body: bytes | None = None
    ) -> dict[str, str]:
        now = datetime.now(UTC)
        with suppress(HTTPMessageSignaturesException):  # a host with characters that no real one has goes unsigned
            self._signer.sign(
                message,
                key_id=self.key_id,
                created=now,
                expires=now + life,
                nonce=base64.b64encode(secrets.token_bytes(64)).decode(),  # the size that Cloudflare's library demands
                label="sig1",
                tag=tag,
                covered_component_ids=components,
                body=body,
            )
        return dict(message.headers)


def as_pem(key: Ed25519PrivateKey) -> bytes:
    return key.private_bytes(
        serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )


def _request(origin: str, headers: dict[str, str]) -> SimpleNamespace:
    """Only the authority is signed. A whole URL may have characters that the library refuses."""
    return SimpleNamespace(method="GET", url=f"{origin}/", headers=headers)


def _read_key(path: str) -> Ed25519PrivateKey:
    if "-----BEGIN" in path:
        raise InputError("--signing-key takes the name of a file, not the key itself")
    try:
        with open(path, "rb") as file:
            key = serialization.load_pem_private_key(file.read(_LARGEST_KEY_FILE), password=None)
    except OSError as error:
        raise InputError(f"cannot read --signing-key {path}: {error.strerror}") from None
    except TypeError:
        raise InputError(f"--signing-key {path} has a passphrase; `openssl pkey` writes a copy without") from None
    except (ValueError, UnsupportedAlgorithm):
        key = None
    if not isinstance(key, Ed25519PrivateKey):
        raise InputError(f"--signing-key {path} holds no Ed25519 private key in PEM; `harvester signing-key` makes one")
    return key


def _origin(agent: str) -> str:
    """A verifier looks for the directory at one path of the agent's origin, and nowhere else."""
    url = urls.normalize(agent if "://" in agent else f"https://{agent}") or ""
    if not url.startswith("https://") or url.removeprefix(urls.origin(url)) not in ("/", DIRECTORY_PATH):
        raise InputError("--signature-agent must be an https site with no path, such as https://bot.example.com")
    return urls.origin(url)


def _base64url(data: bytes) -> str:
    return base64.urlsafe_b64encode(data).decode().rstrip("=")
