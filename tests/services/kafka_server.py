"""One Apache Kafka node in KRaft mode, on loopback."""

import shutil
import subprocess

from tests.services.kafka_jars import classpath
from tests.services.process import HOST, Server, Unavailable, free_port

CLUSTER_ID = "ZmVlZHJhbmstdGVzdHMtMQ"
SMALL_JVM = ["-Xmx512m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1"]

ONE_NODE = {
    # As in production, so that a missing topic shows.
    "auto.create.topics.enable": "false",
    "group.initial.rebalance.delay.ms": 0,
    "group.min.session.timeout.ms": 1000,
    "offsets.topic.num.partitions": 1,
    "offsets.topic.replication.factor": 1,
    "transaction.state.log.num.partitions": 1,
    "transaction.state.log.replication.factor": 1,
    "transaction.state.log.min.isr": 1,
    "log.cleaner.dedupe.buffer.size": 8 * 2**20,
}


class KafkaServer(Server):
    """Keeps its topics across restarts.

    `config` overrides broker properties, and is read again at each start. `format_flags` go to the
    storage tool, which is how SCRAM users are added.
    """

    ready_line = b"Kafka Server started"

    def __init__(self, folder, port=None, config=None, format_flags=(), jvm_flags=SMALL_JVM):
        super().__init__(folder, port)
        self.format_flags = format_flags
        self.jvm_flags = jvm_flags
        controller = f"{HOST}:{free_port()}"
        self.config = {
            "node.id": 1,
            "process.roles": "broker,controller",
            "listeners": f"PLAINTEXT://{self.brokers},CONTROLLER://{controller}",
            "advertised.listeners": f"PLAINTEXT://{self.brokers}",
            "controller.listener.names": "CONTROLLER",
            "controller.quorum.voters": f"1@{controller}",
            "log.dirs": self.folder / "data",
            **ONE_NODE,
            **(config or {}),
        }

    @property
    def brokers(self):
        return f"{HOST}:{self.port}"

    def command(self):
        if shutil.which("java") is None:
            raise Unavailable("Java 25 is not installed, and Kafka needs it")
        java = ["java", *self.jvm_flags, "-cp", classpath()]
        properties = self.folder / "server.properties"
        properties.write_text("".join(f"{name}={value}\n" for name, value in self.config.items()))
        if not (self.folder / "data").exists():
            self._format_storage(java, properties)
        return [*java, "kafka.Kafka", properties]

    def _format_storage(self, java, properties):
        command = [*java, "kafka.tools.StorageTool", "format", "-t", CLUSTER_ID, "-c", properties]
        tool = subprocess.run([*command, *self.format_flags], capture_output=True, text=True)
        if "UnsupportedClassVersionError" in tool.stderr:
            raise Unavailable("the tests need Java 25, and the installed Java is older")
        if tool.returncode != 0:
            raise RuntimeError(f"Kafka's storage tool failed:\n{tool.stdout}{tool.stderr}")
