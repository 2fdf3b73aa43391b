"""Apache Kafka's jars."""

from tests.services.maven import KAFKA_VERSION, fetched


def classpath():
    return str(fetched(f"kafka-{KAFKA_VERSION}", ["dependency:copy-dependencies"]) / "*")
