"""Finds a server to embed, or installs conda-forge's Valkey."""

import fcntl
import re
import shutil
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path

from harvester.core.errors import StoreError

_SPEC = "valkey-server >=8"


def server_binary(say: Callable[[str], None]) -> str:
    if found := shutil.which("valkey-server") or shutil.which("redis-server"):
        return str(Path(found).absolute())
    from platformdirs import user_cache_path

    cache = user_cache_path("harvester")
    prefix = cache / "valkey"
    try:
        cache.mkdir(parents=True, exist_ok=True)
        with (cache / "install.lock").open("a") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if not (prefix / "installed").exists():
                say(f"No Redis on PATH: installing Valkey from conda-forge into {prefix}, once.")
                # In a process of its own: the installer leaves threads behind, and workers are forked from this one.
                subprocess.run(
                    [sys.executable, "-P", __file__, str(prefix)], check=True, capture_output=True, text=True
                )
                (prefix / "installed").touch()
    except (OSError, subprocess.CalledProcessError) as error:
        reason = re.split(r"\n(?=\S)", (getattr(error, "stderr", None) or str(error)).strip())[-1]
        advice = "put redis-server on PATH, or give --redis URL"
        raise StoreError(f"could not install Valkey ({' '.join(reason.split())}); {advice}") from None
    return str(prefix / "bin" / "valkey-server")


async def _install(prefix: Path) -> None:
    import rattler

    gateway = rattler.Gateway(cache_dir=prefix.with_name("repodata"))
    virtual = rattler.VirtualPackage.detect()
    records = await rattler.solve(["conda-forge"], [_SPEC], gateway=gateway, virtual_packages=virtual)
    await rattler.install(records, prefix, cache_dir=prefix.with_name("packages"), show_progress=False)


if __name__ == "__main__":
    import asyncio
    import os

    asyncio.run(_install(Path(sys.argv[1])))
    os._exit(0)  # its threads can crash an interpreter that is shutting down
