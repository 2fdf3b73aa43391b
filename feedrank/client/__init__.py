"""Asks a worker for slates over Kafka. It loads neither numba nor NumPy."""

from feedrank.client.clients import BlockingClient, Client
from feedrank.client.errors import ClientError, NoAnswer, Refused

__all__ = ["BlockingClient", "Client", "ClientError", "NoAnswer", "Refused"]
