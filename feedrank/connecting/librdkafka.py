"""The settings that the worker's and the client's connections to Kafka share."""

COMMON_CONFIG = {
    "allow.auto.create.topics": False,
    "log_level": 0,  # its errors come by callback, and it would write plain text between our lines
    "enable.metrics.push": False,
    "socket.nagle.disable": True,
    "socket.keepalive.enable": True,
    "reconnect.backoff.max.ms": 1000,
    "retry.backoff.ms": 20,
    "retry.backoff.max.ms": 500,
}
