"""TLS contexts. Each is made once in a process, since loading certificates costs more than reading a small site."""

import encodings.idna  # noqa: F401  # TLS would import it during a request, which a fork could catch half done
import os
import ssl
from functools import lru_cache
from typing import NamedTuple

from requests.utils import DEFAULT_CA_BUNDLE_PATH
from urllib3.util import create_urllib3_context

from harvester.core.forks import delaying_forks
from harvester.formats.notes import quoted
from harvester.web.attempt import current

_CA_VARIABLES = ("REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "SSL_CERT_FILE")
# For TLS 1.2, what browsers offer. Python's own list lacks RSA key exchange and CBC with SHA-1. It has DHE, which
# browsers have dropped, so that many a server would choose it with a key that OpenSSL refuses as too small.
_CIPHERS = "ECDHE+AESGCM:ECDHE+CHACHA20:ECDHE+AES:kRSA+AESGCM:kRSA+AES:!AESCCM:@SECLEVEL=2"
_OP_LEGACY_SERVER_CONNECT = 0x4  # for servers without RFC 5746. `ssl` names it from Python 3.12 on
_NO_ISSUER = 20  # X509_V_ERR_UNABLE_TO_GET_ISSUER_CERT_LOCALLY


class Trust(NamedTuple):
    ca_bundle: str
    insecure: bool


class _ResumingSocket(ssl.SSLSocket):
    def do_handshake(self, block: bool = False) -> None:
        """urllib3 has no setting for a session. A server that does not know this one makes a full handshake."""
        resumption = current.get().resumption
        if resumption and resumption.session:
            self.session = resumption.session
        try:
            super().do_handshake(block)
        except ssl.SSLCertVerificationError as error:
            if error.verify_code == _NO_ISSUER and (issuer := self._unsent_issuer()):
                error.verify_message = (
                    f"the server did not send the certificate of its issuer, {quoted(issuer)}, so an intermediate "
                    "certificate is missing, unless that issuer is a private root"
                )
            raise

    def _unsent_issuer(self) -> str | None:
        """The name of the issuer of the server's own certificate, unless the server has sent that issuer's too."""
        chain = self._sslobj.get_unverified_chain()  # type: ignore[attr-defined]  # public from Python 3.13 on
        sent = [certificate.get_info() for certificate in chain or ()]
        if not sent or any(one["subject"] == sent[0]["issuer"] for one in sent):
            return None
        return ", ".join(value for names in sent[0]["issuer"] for _, value in names)


@lru_cache(maxsize=16)
def site_context(trust: Trust, ca_path: str) -> ssl.SSLContext:
    """`ca_path` is the file or folder of certificates to trust if there is no bundle."""
    with delaying_forks():
        context = create_urllib3_context(
            cert_reqs=ssl.CERT_NONE if trust.insecure else ssl.CERT_REQUIRED,
            ciphers=_CIPHERS,
            verify_flags=ssl.VERIFY_X509_PARTIAL_CHAIN,  # without Python's X509_STRICT, which no browser applies
        )
        context.options |= _OP_LEGACY_SERVER_CONNECT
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
