"""A Redis cluster, and a primary with a replica and sentinels, all on loopback."""

import ssl
from contextlib import ExitStack

import redis

from tests.services import RedisServer, free_port
from tests.services.process import HOST
from tests.worker.client import wait_until

SLOTS = 16384
_QUICK_REPLICAS = {"repl-diskless-sync-delay": 0}


class Node(RedisServer):
    """With `certificates` it speaks only TLS. With `password`, that is the default user's."""

    def __init__(self, folder, program="redis-server", certificates=None, password=None, config=None):
        super().__init__(folder, config=config, program=program)
        self.client_options = {"password": password}
        if password:
            self.config |= {"requirepass": password, "masterauth": password}
        if certificates:
            self.config |= {"port": 0, "tls-port": self.port, "tls-auth-clients": "no"}
            self.config |= {"tls-cluster": "yes", "tls-replication": "yes"}
            self.config |= {"tls-cert-file": certificates.server, "tls-key-file": certificates.server_key}
            self.config |= {"tls-ca-cert-file": certificates.authority, **(config or {})}
            self.client_options |= {"ssl": True, "ssl_ca_certs": certificates.authority}
            self.client_options |= {
                "ssl_exclude_verify_flags": [ssl.VERIFY_X509_STRICT],
                "ssl_certfile": certificates.client,
                "ssl_keyfile": certificates.client_key,
            }

    @property
    def address(self):
        return f"{HOST}:{self.port}"

    def ask(self, *command):
        with redis.Redis(HOST, self.port, protocol=2, **self.client_options) as client:
            return client.execute_command(*command)

    def is_primary(self):
        return self.ask("ROLE")[0] == b"master"

    def has_caught_up_with(self, primary):
        offset = primary.ask("ROLE")[1]
        role = self.ask("ROLE")
        return role[3:4] == [b"connected"] and role[4] >= offset


class _Sentinel(Node):
    ready_line = b"+monitor master"

    def command(self):
        program, *flags = super().command()
        return [program, "sentinel.conf", *flags, "--sentinel"]


class _Group(ExitStack):
    def __init__(self, folder, **node_options):
        super().__init__()
        self.folder, self.node_options = folder, node_options
        self.scheme = "rediss" if node_options.get("certificates") else "redis"

    def __enter__(self):
        try:
            self.start()
        except BaseException:
            self.close()
            raise
        return self

    def _node(self, name, config):
        return self.enter_context(Node(self.folder / name, config=config, **self.node_options))


class Cluster(_Group):
    """Three primaries with a third of the slots each. `add_replica` gives one a stand-in."""

    def start(self):
        self.nodes = []
        for number in range(3):
            first, last = SLOTS * number // 3, SLOTS * (number + 1) // 3 - 1
            node = self._join(f"primary-{number}")
            node.ask("CLUSTER", "ADDSLOTSRANGE", first, last)
        wait_until(lambda: all(b"cluster_state:ok" in node.ask("CLUSTER", "INFO") for node in self.nodes))

    @property
    def url(self):
        return f"{self.scheme}+cluster://{self.nodes[0].address}"

    def add_replica(self, primary):
        others, replica = list(self.nodes), self._join("replica")
        primary_id = primary.ask("CLUSTER", "MYID")
        wait_until(lambda: primary_id in replica.ask("CLUSTER", "NODES"))
        replica.ask("CLUSTER", "REPLICATE", primary_id)
        wait_until(lambda: all(b"slave " + primary_id in node.ask("CLUSTER", "NODES") for node in others))
        return replica

    def owner_of(self, slot):
        port = next(p for first, last, (_, p, *_), *_ in self._ranges() if first <= slot <= last)
        return next(node for node in self.nodes if node.port == port)

    def begin_move(self, slot):
        """Returns the function that finishes it."""
        source = self.owner_of(slot)
        target = next(node for node in self.nodes if node is not source)
        target_id = target.ask("CLUSTER", "MYID")
        target.ask("CLUSTER", "SETSLOT", slot, "IMPORTING", source.ask("CLUSTER", "MYID"))
        source.ask("CLUSTER", "SETSLOT", slot, "MIGRATING", target_id)

        def move_keys(most):
            if keys := source.ask("CLUSTER", "GETKEYSINSLOT", slot, most):
                source.ask("MIGRATE", HOST, target.port, "", 0, 5000, "KEYS", *keys)

        def finish():
            move_keys(10_000)
            for node in (target, *self.nodes):
                node.ask("CLUSTER", "SETSLOT", slot, "NODE", target_id)

        move_keys(1)
        return finish

    def _ranges(self):
        return self.nodes[0].ask("CLUSTER", "SLOTS")

    def _join(self, name):
        config = {"cluster-enabled": "yes", "cluster-port": free_port(), "cluster-node-timeout": 2000}
        node = self._node(name, config | _QUICK_REPLICAS)
        node.ask("CLUSTER", "SET-CONFIG-EPOCH", len(self.nodes) + 1)
        for other in self.nodes:
            node.ask("CLUSTER", "MEET", HOST, other.port, other.config["cluster-port"])
        self.nodes.append(node)
        return node


class Watched(_Group):
    """A primary and its replica, with three sentinels that know them as `feed`."""

    def start(self):
        self.primary = self._node("primary", _QUICK_REPLICAS)
        self.replica = self._node("replica", _QUICK_REPLICAS)
        self.replica.ask("REPLICAOF", HOST, self.primary.port)
        wait_until(lambda: self.replica.has_caught_up_with(self.primary))
        self.nodes = [self.primary, self.replica]
        self.sentinels = [self._sentinel(f"sentinel-{number}") for number in range(3)]

    def wait_until_able_to_fail_over(self):
        def knows_all(sentinel):
            replicas = sentinel.ask("SENTINEL", "REPLICAS", "feed")
            return (
                replicas and b"ok" in replicas[0] and len(sentinel.ask("SENTINEL", "SENTINELS", "feed")) == 2
            )

        wait_until(lambda: all(map(knows_all, self.sentinels)))

    @property
    def url(self):
        return f"{self.scheme}+sentinel://{','.join(each.address for each in self.sentinels)}/feed"

    def _sentinel(self, name):
        sentinel = _Sentinel(self.folder / name, **self.node_options)
        del sentinel.config["save"]
        settings = [f"monitor feed {HOST} {self.primary.port} 2", "down-after-milliseconds feed 1500"]
        settings.append("failover-timeout feed 3000")
        if password := sentinel.config.pop("masterauth", None):
            settings.append(f"auth-pass feed {password}")
        (sentinel.folder / "sentinel.conf").write_text("".join(f"sentinel {line}\n" for line in settings))
        return self.enter_context(sentinel)
