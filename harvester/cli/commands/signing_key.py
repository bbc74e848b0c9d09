import os
from pathlib import Path
from typing import Annotated

import typer

from harvester.cli.terminal import say
from harvester.core.errors import InputError


def signing_key(file: Annotated[Path, typer.Argument(metavar="FILE", help="Where to write the private key.")]) -> None:
    """Make a key for signed requests (Web Bot Auth).

    It writes the private key to FILE, and prints the key's public directory.

    \b
    Examples:
      harvester signing-key bot.pem
      harvester worker --signing-key bot.pem --signature-agent https://bot.example.com
    """
    from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey  # these are slow to import

    from harvester.web.signatures import Signer, as_pem

    key = Ed25519PrivateKey.generate()
    try:
        with open(file, "xb", opener=lambda path, flags: os.open(path, flags, 0o600)) as private:
            private.write(as_pem(key))
    except FileExistsError:
        raise InputError(f"{file} exists, and a key is never overwritten; name another file") from None
    print(Signer(key).directory.decode())
    say(f"Wrote the private key to {file}. `harvester serve --signing-key {file}` publishes its directory.")
