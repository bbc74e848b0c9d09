"""The key with which this process signs requests, if it has one. Forked workers inherit it, and nothing stores it."""

import os
from typing import TYPE_CHECKING

from harvester.core.errors import InputError
from harvester.core.forks import imported
from harvester.core.settings import Signing
from harvester.formats import urls

if TYPE_CHECKING:
    from harvester.web.signatures import Signer

DIRECTORY_PATH = "/.well-known/http-message-signatures-directory"

_signer: "Signer | None" = None


def assume(signing: Signing) -> None:
    """Sign every later request to a site, if `signing` has a key. Raises `InputError`."""
    global _signer
    if signing.signing_key and not signing.signature_agent:
        raise InputError("--signing-key needs --signature-agent, the https site that publishes the key's directory")
    _signer = signer_of(signing)


def signer_of(signing: Signing) -> "Signer | None":
    if signing.signature_agent and not signing.signing_key:
        raise InputError("--signature-agent needs --signing-key; `harvester signing-key FILE` makes one")
    if not signing.signing_key:
        return None
    signer: Signer = imported("harvester.web.signatures").Signer.of(signing)  # its libraries are slow to import
    return signer


def from_environment() -> Signing:
    """For a stock RQ worker, which has no options of ours."""
    return Signing(os.environ.get("HARVESTER_SIGNING_KEY", ""), os.environ.get("HARVESTER_SIGNATURE_AGENT", ""))


def signed(url: str, headers: dict[str, str]) -> dict[str, str]:
    """A request's headers, with a signature unless `--header` has given one, such as a shop's owner can issue."""
    if not _signer or "Signature" in headers:
        return headers
    if host := headers.get("Host"):  # which is then the authority that the server sees
        url = urls.normalize(f"{url.partition(':')[0]}://{host}") or url
    return headers | _signer.request_headers(urls.origin(url))
