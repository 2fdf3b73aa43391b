"""Files from Maven, fetched once into the user's cache folder."""

import contextlib
import os
import shutil
import subprocess
import tempfile
from pathlib import Path

from tests.services.process import Unavailable

POM = Path(__file__).with_name("pom.xml")
KAFKA_VERSION = "4.4.0"


def fetched(name, goals, prepare=lambda folder: None):
    """The folder that these goals fill, and that `prepare` then may change."""
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    if not (folder := cache / "feedrank" / name).is_dir():
        _download(folder, goals, prepare)
    return folder


def artifact(coordinates, prepare=lambda folder: None):
    """The folder with one file, such as `org.apache.avro:avro:1.12.2`, without what it depends on."""
    _, name, version, *_ = coordinates.split(":")
    return fetched(f"{name}-{version}", [f"-Dartifact={coordinates}", "dependency:copy"], prepare)


def _download(folder, goals, prepare):
    if shutil.which("mvn") is None:
        raise Unavailable(f"Maven 3.10 (mvn) is not installed, and it is needed to fetch {folder.name}")
    folder.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
        # Renamed into place when complete, so an interrupted download is never taken for a cache.
        partial = Path(scratch, "jars")
        command = ["mvn", "--batch-mode", "--quiet", "--file", shutil.copy(POM, scratch)]
        command += [f"-Dkafka.version={KAFKA_VERSION}", f"-DoutputDirectory={partial}"]
        maven = subprocess.run([*command, "enforcer:enforce", *goals], capture_output=True, text=True)
        if maven.returncode != 0:
            raise Unavailable(f"Maven could not fetch {folder.name}: {maven.stdout[:500]}")
        prepare(partial)
        with contextlib.suppress(OSError):  # another test run finished its download first
            partial.rename(folder)
