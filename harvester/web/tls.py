"""TLS contexts. Each is made once in a process, since loading certificates costs more than reading a small site."""

import encodings.idna  # noqa: F401  # TLS would import it during a request, which a fork could catch half done
import os
import ssl
from functools import lru_cache
from typing import NamedTuple

from requests.utils import DEFAULT_CA_BUNDLE_PATH
from urllib3.util import create_urllib3_context

from harvester.core.forks import delaying_forks
from harvester.web.attempt import current

_CA_VARIABLES = ("REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "SSL_CERT_FILE")


class Trust(NamedTuple):
    ca_bundle: str
    insecure: bool


class _ResumingSocket(ssl.SSLSocket):
    def do_handshake(self, block: bool = False) -> None:
        """urllib3 has no setting for a session. A server that does not know this one makes a full handshake."""
        resumption = current.get().resumption
        if resumption and resumption.session:
            self.session = resumption.session
        super().do_handshake(block)


@lru_cache(maxsize=16)
def site_context(trust: Trust, ca_path: str) -> ssl.SSLContext:
    """`ca_path` is the file or folder of certificates to trust if there is no bundle."""
    with delaying_forks():
        context = create_urllib3_context(cert_reqs=ssl.CERT_NONE if trust.insecure else ssl.CERT_REQUIRED)
        context.options &= ~ssl.OP_NO_TICKET  # TLS 1.2 needs a ticket to resume with most servers
        context.sslsocket_class = _ResumingSocket
        if trust.insecure:
            return context
        if trust.ca_bundle:
            context.load_verify_locations(cadata=trust.ca_bundle)
        elif os.path.isdir(ca_path):
            context.load_verify_locations(capath=ca_path)
        else:
            context.load_verify_locations(cafile=ca_path)
    return context


@lru_cache(maxsize=2)
def proxy_context(*, insecure: bool) -> ssl.SSLContext:
    """A proxy that speaks TLS is checked against the system's certificates."""
    with delaying_forks():
        context = create_urllib3_context(cert_reqs=ssl.CERT_NONE if insecure else ssl.CERT_REQUIRED)
        context.load_default_certs()
    return context


def ca_path() -> str:
    return next(filter(None, map(os.environ.get, _CA_VARIABLES)), DEFAULT_CA_BUNDLE_PATH)
