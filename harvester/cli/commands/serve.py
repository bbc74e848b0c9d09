import ipaddress
import logging
import socket
from contextlib import closing, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import typer

from harvester.cli.location import open_store
from harvester.cli.options import opened
from harvester.cli.terminal import log_to_stderr
from harvester.core.errors import InputError, StoreDownError
from harvester.core.settings import Location, Signing, check, option, repeatable

log = logging.getLogger("harvester")


@dataclass(frozen=True)
class Callers:
    api_token: str = option(
        "",
        "API",
        "Require this token for the API, and as the status page's password. Without a token, the API is read-only.",
        "TOKEN",
        form=(r"[!-~]*", "ASCII without spaces"),
        secret=True,
    )
    api_token_file: str = option("", "API", "Read the token from this file.", "FILE")
    allow_network: tuple[str, ...] = repeatable(
        "API",
        "Let sites that are added through the API reach this network, although its addresses are not public.",
        "CIDR",
    )

    def __post_init__(self) -> None:
        check(self)

    def token(self) -> str:
        if not self.api_token_file:
            return self.api_token
        if self.api_token:
            raise InputError("give --api-token or --api-token-file, not both")
        with opened(Path(self.api_token_file)) as file:
            return Callers(file.read().decode("utf-8-sig", "replace").strip()).api_token


def serve(
    callers: Callers,
    signing: Signing,
    location: Location,
    port: Annotated[
        int, typer.Option(metavar="N", min=0, max=65535, help="The port to listen on. 0 takes any free port.")
    ] = 8180,
    host: Annotated[str, typer.Option(metavar="ADDRESS", help="The address to listen on.")] = "127.0.0.1",
) -> None:
    """Serve the status page, the metrics and the JSON API.

    It runs until stopped, and logs JSON lines. It signs no requests: with --signing-key, it publishes that key's
    public directory.

    \b
    Examples:
      harvester serve
      HARVESTER_API_TOKEN=... harvester serve --redis redis://queue.internal --host 0.0.0.0
    """
    import uvicorn  # these are slow to import, and --help builds every command

    from harvester.service.app import create_app
    from harvester.service.connection import LazyStore
    from harvester.service.gate import Access
    from harvester.web.identity import signer_of

    access = Access(callers.token(), callers.allow_network)
    signer = signer_of(signing)
    log_to_stderr(as_json=True)
    logging.getLogger("uvicorn").handlers = log.handlers
    connection = LazyStore(lambda: open_store(location, json_logs=True))
    with _listener(host, port) as listener, closing(connection), suppress(KeyboardInterrupt):
        try:
            connection.store()  # a wrong address or password shows now
        except StoreDownError as error:
            log.warning("%s", error)
        app = create_app(connection, access, signer)
        config = uvicorn.Config(
            app, log_config=None, access_log=False, lifespan="off", ws="none", timeout_graceful_shutdown=5
        )
        address, port = listener.getsockname()[:2]
        if exposed := exposure(address, has_token=bool(access.token)):
            log.warning("%s", exposed)
        log.info("serving at http://%s:%d/", f"[{host}]" if ":" in host else host, port)
        uvicorn.Server(config).run([listener])


def exposure(address: str, *, has_token: bool) -> str:
    """What to say of listening there."""
    if has_token or ipaddress.ip_address(address).is_loopback:
        return ""
    return (
        f"listening on {address} without --api-token: whoever can connect can read every site's name, stored URLs, "
        "sitemaps, problems and options, though no credential, and can change nothing. A token closes the API "
        "and the pages"
    )


def _listener(host: str, port: int) -> socket.socket:
    if not host:  # which a socket would take to mean every interface
        raise InputError("--host must not be empty; 0.0.0.0 listens on every interface")
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except (OSError, TypeError) as error:
        reason = str(getattr(error, "strerror", error)).partition(" (while")[0]
        raise InputError(f"cannot listen on {host}, port {port}: {reason}; change --host or --port") from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # asyncio sets it only on sockets that it made
    return listener
