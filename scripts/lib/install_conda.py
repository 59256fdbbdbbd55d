"""Install from conda-forge, with no conda client: install_conda.py SPEC[;SPEC] PREFIX CACHE."""

import asyncio
import os
import sys
from pathlib import Path

from rattler import Gateway, VirtualPackage, install, solve


async def main(specs: str, prefix: Path, cache: Path) -> None:
    records = await solve(
        ["conda-forge"],
        specs.split(";"),
        gateway=Gateway(cache_dir=cache / "index"),
        virtual_packages=VirtualPackage.detect(),
    )
    await install(records, prefix, cache_dir=cache / "packages", show_progress=sys.stderr.isatty())


if __name__ == "__main__":
    asyncio.run(main(sys.argv[1], Path(sys.argv[2]), Path(sys.argv[3])))
    # rattler's worker threads can crash the interpreter while it shuts down.
    os._exit(0)
