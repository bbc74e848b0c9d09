"""The server's side of TLS for the synthetic web, with a certificate authority that is made for the run."""

import ssl
from contextlib import suppress
from pathlib import Path

import trustme


class Authority:
    """As on the real web, each site has a certificate of its own, from an intermediate."""

    def __init__(self, root_file: Path) -> None:
        root = trustme.CA()
        root.cert_pem.write_to_path(root_file)
        self._intermediate = root.create_child_ca()

    def context(self, host: str) -> ssl.SSLContext:
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        # The usual key exchange, and the cheapest. With P-384 the server would need a core to itself.
        context.set_ecdh_curve("X25519")
        self._intermediate.issue_cert(host).configure_cert(context)
        return context


class Channel:
    """One connection's TLS, with no I/O. asyncio's own allocates 256 KiB for every connection."""

    def __init__(self, context: ssl.SSLContext) -> None:
        self._incoming, self._outgoing = ssl.MemoryBIO(), ssl.MemoryBIO()
        self._tls = context.wrap_bio(self._incoming, self._outgoing, server_side=True)

    @property
    def is_resumed(self) -> bool:
        return bool(self._tls.session_reused)

    def decrypt(self, data: bytes) -> bytes:
        """Also carries on the handshake, whose messages `encrypt` then gives. Raises `ssl.SSLError`."""
        self._incoming.write(data)
        plain = b""
        with suppress(ssl.SSLWantReadError):
            while block := self._tls.read(16384):
                plain += block
        return plain

    def encrypt(self, plain: bytes = b"") -> bytes:
        """All that is now to be sent."""
        if plain:
            self._tls.write(plain)
        return self._outgoing.read()
