"""What Kafka's clients complain of."""

import logging
import time

from confluent_kafka import KafkaError

log = logging.getLogger("feedrank.client")

QUIET_SECONDS = 10
# librdkafka has one code for these and for a broken line, so only the text tells them apart.
_MISTAKES = {
    "Authentication failed": "refused the login; check kafka_username and kafka_password",
    "supported mechanisms": "does not offer that SASL mechanism; check kafka_sasl",
    "Topic authorization failed": "refuses this login a topic; check its ACLs",
    "certificate verify failed": "has a certificate that is not trusted; check kafka_ca_file",
}


class Trouble:
    def __init__(self, brokers: str) -> None:
        self._brokers, self._quiet_until = brokers, dict[str, float]()
        self.mistake: str | None = None  # something that waiting will not put right

    def note(self, error: KafkaError) -> None:
        if mistakes := [advice for sign, advice in _MISTAKES.items() if sign in error.str()]:
            self.note_mistake(mistakes[0])
        else:
            self.warn("Kafka: %s", error.str())

    def note_mistake(self, text: str) -> None:
        self.mistake = f"Kafka at {self._brokers} {text}"
        self.warn("%s", self.mistake)

    def warn(self, template: str, *values: object) -> None:
        """Each template is logged at once, and then no more than every ten seconds."""
        if (now := time.monotonic()) >= self._quiet_until.get(template, 0.0):
            self._quiet_until[template] = now + QUIET_SECONDS
            log.warning(template, *values)
