"""archives.py DIRECTORY: pack the prefix inside each wheel there as a release archive, and write the checksums."""

from __future__ import annotations

import calendar
import gzip
import hashlib
import io
import sys
import tarfile
import zipfile
from pathlib import Path

ARCHITECTURES = {"x86_64": "amd64", "aarch64": "arm64"}
FOLDERS = {".data/scripts/": "bin/", ".data/data/": "", ".dist-info/licenses/": ""}


def write_archive(wheel: Path) -> None:
    version = wheel.name.split("-")[1]
    (architecture,) = (name for machine, name in ARCHITECTURES.items() if wheel.stem.endswith(machine))
    root = f"jitonce-{version}-linux-{architecture}"
    with (
        zipfile.ZipFile(wheel) as source,
        gzip.GzipFile(wheel.with_name(f"{root}.tar.gz"), "wb", mtime=0) as compressed,
        tarfile.open(fileobj=compressed, mode="w") as archive,
    ):
        for member in source.infolist():
            if path := path_in_prefix(member.filename.removeprefix(f"jitonce-{version}")):
                item = tarfile.TarInfo(f"{root}/{path}")
                item.size, item.mtime = member.file_size, calendar.timegm(member.date_time)
                item.mode = 0o755 if path.startswith("bin/") else 0o644
                archive.addfile(item, io.BytesIO(source.read(member)))


def path_in_prefix(name: str) -> str | None:
    return next((new + name.removeprefix(old) for old, new in FOLDERS.items() if name.startswith(old)), None)


def main(directory: Path) -> None:
    for wheel in directory.glob("*.whl"):
        write_archive(wheel)
    files = sorted([*directory.glob("*.whl"), *directory.glob("*.tar.gz")])
    lines = [f"{hashlib.sha256(file.read_bytes()).hexdigest()}  {file.name}\n" for file in files]
    (directory / "SHA256SUMS").write_text("".join(lines))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
