"""Apache Kafka's jars, fetched once by Maven into the user's cache folder."""

import contextlib
import os
import shutil
import subprocess
import tempfile
from pathlib import Path

from tests.services.process import Unavailable

KAFKA_VERSION = "4.4.0"
POM = Path(__file__).with_name("pom.xml")


def classpath():
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    jars = cache / "feedrank" / f"kafka-{KAFKA_VERSION}"
    if not jars.is_dir():
        _download(jars)
    return str(jars / "*")


def _download(jars):
    if shutil.which("mvn") is None:
        raise Unavailable("Maven 3.10 (mvn) is not installed, and it is needed to fetch Kafka")
    jars.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=jars.parent) as scratch:
        # Renamed into place when complete, so an interrupted download is never taken for a cache.
        partial = Path(scratch, "jars")
        command = ["mvn", "--batch-mode", "--quiet", "--file", shutil.copy(POM, scratch)]
        command += [f"-Dkafka.version={KAFKA_VERSION}", f"-DoutputDirectory={partial}"]
        command += ["enforcer:enforce", "dependency:copy-dependencies"]
        maven = subprocess.run(command, capture_output=True, text=True)
        if maven.returncode != 0:
            raise Unavailable(f"Maven could not fetch Kafka {KAFKA_VERSION}: {maven.stdout[:500]}")
        with contextlib.suppress(OSError):  # another test run finished its download first
            partial.rename(jars)
