"""Where the schema registry is, and how to log in."""

import re
import ssl
from typing import Self

from pydantic import FilePath, SecretStr, field_validator, model_validator

from feedrank.connecting.variables import Variables

_URL = re.compile(
    r"https?://(\[[0-9A-Fa-f:]+\]|[A-Za-z0-9._-]+)(:(?P<port>[0-9]{1,5}))?(/[A-Za-z0-9._~%/:-]*)?"
)
_LOGIN = "FEEDRANK_SCHEMA_REGISTRY_USERNAME and FEEDRANK_SCHEMA_REGISTRY_PASSWORD"


class RegistrySettings(Variables):
    schema_registry: str | None = None
    schema_registry_username: str | None = None
    schema_registry_password: SecretStr | None = None
    schema_registry_ca_file: FilePath | None = None
    schema_registry_cert_file: FilePath | None = None
    schema_registry_key_file: FilePath | None = None

    @field_validator("schema_registry")
    @classmethod
    def _check_urls(cls, given: str | None) -> str | None:
        if given is None:
            return None
        if "@" in given:  # without a login in it, the URL is safe to log
            raise ValueError(f"leave the login out of the URL, and set {_LOGIN}")
        urls = [url.strip() for url in given.split(",")]
        for url in urls:
            match = _URL.fullmatch(url)
            if match is None or int(match["port"] or 0) > 65535:
                raise ValueError("expected a URL such as http://host:8081, or several with commas")
        return ",".join(urls)

    @model_validator(mode="after")
    def _check_registry(self) -> Self:
        if bool(self.schema_registry_username) != bool(self.schema_registry_password):
            raise ValueError(f"set {_LOGIN} together")
        ca_file, cert_file = self.schema_registry_ca_file, self.schema_registry_cert_file
        if self.schema_registry_key_file and not cert_file:
            raise ValueError("FEEDRANK_SCHEMA_REGISTRY_KEY_FILE needs FEEDRANK_SCHEMA_REGISTRY_CERT_FILE")
        if not (ca_file or cert_file):
            return self
        if "http://" in (self.schema_registry or ""):
            raise ValueError("a certificate is set for the schema registry, but its URL is not https")
        try:
            context = ssl.create_default_context(cafile=ca_file)
            if cert_file:  # with no password given, OpenSSL would ask for one on the terminal
                context.load_cert_chain(cert_file, self.schema_registry_key_file, password="")
        except OSError as error:
            raise ValueError(
                f"the schema registry's CA, certificate or key file is not usable, unencrypted PEM: {error}"
            ) from None
        return self

    def registry_options(self) -> dict[str, str]:
        """In confluent-kafka's terms."""
        password = self.schema_registry_password
        options = {
            "url": self.schema_registry,
            "basic.auth.user.info": password
            and f"{self.schema_registry_username}:{password.get_secret_value()}",
            "ssl.ca.location": self.schema_registry_ca_file,
            "ssl.certificate.location": self.schema_registry_cert_file,
            "ssl.key.location": self.schema_registry_key_file,
        }
        return {name: str(value) for name, value in options.items() if value}
