"""A broker with a listener for each kind of security, and an open one for the test's own client."""

from tests.services import KafkaServer, free_port
from tests.services.process import HOST

USER, PASSWORD = "feedrank", "s3cret-of-kafka"
_MODULE = "org.apache.kafka.common.security.{} required {};"


class SecureKafka(KafkaServer):
    """SSL asks for a client certificate. SASL_SSL has all three mechanisms, and SASL_PLAINTEXT has PLAIN.

    EXPIRED is TLS with a certificate that has run out.
    """

    def __init__(self, folder, certificates):
        users = [f"--add-scram=SCRAM-SHA-{bits}=[name={USER},password={PASSWORD}]" for bits in (256, 512)]
        super().__init__(folder, format_flags=users)
        protocols = {kind: kind for kind in ("SSL", "SASL_SSL", "SASL_PLAINTEXT")} | {"EXPIRED": "SSL"}
        self.at = {kind: f"{HOST}:{free_port()}" for kind in protocols}
        for setting in ("listeners", "advertised.listeners"):
            self.config[setting] += "".join(f",{kind}://{address}" for kind, address in self.at.items())
        keystore = self.folder / "keystore.pem"
        keystore.write_text(certificates.server_key.read_text() + certificates.server.read_text())
        expired = self.folder / "expired.pem"
        expired.write_text(certificates.expired_key.read_text() + certificates.expired.read_text())
        plain = _MODULE.format("plain.PlainLoginModule", f'user_{USER}="{PASSWORD}"')
        scram = _MODULE.format("scram.ScramLoginModule", "")
        self.config |= {
            "listener.security.protocol.map": ",".join(
                ["CONTROLLER:PLAINTEXT", "PLAINTEXT:PLAINTEXT", *map(":".join, protocols.items())]
            ),
            "ssl.keystore.type": "PEM",
            "ssl.keystore.location": keystore,
            "listener.name.expired.ssl.keystore.location": expired,
            "ssl.truststore.type": "PEM",
            "ssl.truststore.location": certificates.authority,
            "listener.name.ssl.ssl.client.auth": "required",
            "listener.name.sasl_ssl.sasl.enabled.mechanisms": "PLAIN,SCRAM-SHA-256,SCRAM-SHA-512",
            "listener.name.sasl_ssl.plain.sasl.jaas.config": plain,
            "listener.name.sasl_ssl.scram-sha-256.sasl.jaas.config": scram,
            "listener.name.sasl_ssl.scram-sha-512.sasl.jaas.config": scram,
            "listener.name.sasl_plaintext.sasl.enabled.mechanisms": "PLAIN",
            "listener.name.sasl_plaintext.plain.sasl.jaas.config": plain,
        }
