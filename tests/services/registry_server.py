"""Apicurio Registry, which has the API of Confluent's schema registry, on loopback and in memory."""

import shutil

from tests.services.maven import artifact
from tests.services.process import HOST, Server, Unavailable

# An older release, whose whole server can be had from Maven as one archive.
APICURIO = "io.apicurio:apicurio-registry-app:2.3.1.Final:tar.gz:all"


class RegistryServer(Server):
    ready_line = b"Installed features"

    @property
    def url(self):
        return f"http://{HOST}:{self.port}/apis/ccompat/v6"

    def command(self):
        if shutil.which("java") is None:
            raise Unavailable("Java is not installed")
        [jar] = artifact(APICURIO, _unpack).glob("*-runner.jar")
        address = [f"-Dquarkus.http.host={HOST}", f"-Dquarkus.http.port={self.port}"]
        return ["java", "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-Xmx512m", *address, "-jar", jar]


def _unpack(folder):
    [archive] = folder.glob("*.tar.gz")
    shutil.unpack_archive(archive, folder)
    archive.unlink()
