"""Kafka and Redis in containers, published on loopback only."""

from contextlib import closing, contextmanager

import docker
from testcontainers.core.container import DockerContainer
from testcontainers.core.wait_strategies import LogMessageWaitStrategy

from tests.services.kafka_server import ONE_NODE, KafkaServer
from tests.services.maven import KAFKA_VERSION
from tests.services.process import HOST, free_port
from tests.services.redis_server import RedisServer


def docker_answers():
    try:
        with closing(docker.from_env(timeout=5)) as client:
            return client.ping()
    except docker.errors.DockerException, OSError:
        return False


@contextmanager
def kafka_container(port=None):
    port = port or free_port()
    config = {
        "node.id": 1,
        "process.roles": "broker,controller",
        "listeners": "PLAINTEXT://:9092,INTERNAL://localhost:9093,CONTROLLER://localhost:9094",
        "advertised.listeners": f"PLAINTEXT://{HOST}:{port},INTERNAL://localhost:9093",
        "listener.security.protocol.map": "PLAINTEXT:PLAINTEXT,INTERNAL:PLAINTEXT,CONTROLLER:PLAINTEXT",
        "inter.broker.listener.name": "INTERNAL",
        "controller.listener.names": "CONTROLLER",
        "controller.quorum.voters": "1@localhost:9094",
        **ONE_NODE,
    }
    container = _container(f"apache/kafka:{KAFKA_VERSION}", 9092, port, KafkaServer.ready_line)
    for name, value in config.items():
        container.with_env("KAFKA_" + name.upper().replace(".", "_"), str(value))
    with container:
        yield f"{HOST}:{port}"


@contextmanager
def redis_container(port=None):
    port = port or free_port()
    with _container("redis:7", 6379, port, RedisServer.ready_line):
        yield f"redis://{HOST}:{port}/0"


def _container(image, inner_port, port, ready_line):
    container = DockerContainer(image)
    container.ports[str(inner_port)] = (HOST, port)  # with_bind_ports would publish on every interface
    return container.waiting_for(LogMessageWaitStrategy(ready_line.decode()))
