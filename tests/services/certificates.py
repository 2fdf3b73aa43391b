"""Certificates for servers and clients, made by the `openssl` program."""

import shutil
import subprocess

from tests.services import Unavailable

_NEW_KEY = ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:prime256v1", "-nodes"]


class Certificates:
    """`server` is good for 127.0.0.1, not for localhost. `stranger` is an authority that signed nothing.

    They are as bare as private ones often are, and Python's default TLS context refuses them: the authority
    states no key usage, and what it signs has no key identifiers.
    """

    def __init__(self, folder):
        if shutil.which("openssl") is None:
            raise Unavailable("openssl is not installed")
        self.folder = folder
        self.authority, _ = self._request("authority", "-x509", "-days", "2")
        self.stranger, _ = self._request("stranger", "-x509", "-days", "2")
        self.server, self.server_key = self._signed("server", "IP:127.0.0.1")
        self.expired, self.expired_key = self._signed("expired", "IP:127.0.0.1", days=0)
        self.client, self.client_key = self._signed("client", "DNS:client.invalid")

    def _signed(self, name, good_for, days=2):
        certificate, key = self._request(name)
        request, extensions = certificate.rename(key.with_suffix(".csr")), key.with_suffix(".ext")
        extensions.write_text(
            f"subjectAltName={good_for}\nauthorityKeyIdentifier=none\nsubjectKeyIdentifier=none\n"
        )
        signer = ["-CA", self.authority, "-CAkey", self.authority.with_suffix(".key"), "-days", str(days)]
        _openssl("x509", "-req", "-in", request, "-extfile", extensions, *signer, "-out", certificate)
        return certificate, key

    def _request(self, name, *flags):
        made, key = self.folder / f"{name}.pem", self.folder / f"{name}.key"
        _openssl("req", *_NEW_KEY, "-subj", f"/CN={name}", *flags, "-out", made, "-keyout", key)
        return made, key


def _openssl(*arguments):
    subprocess.run(["openssl", *arguments], check=True, capture_output=True)
