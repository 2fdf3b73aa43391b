"""A failover behind one address, as managed services do it."""

import pytest

from feedrank.state.store import FOREVER, Write, replacing
from tests.services import free_port
from tests.services.process import HOST
from tests.services.redis_setups import Node


@pytest.mark.parametrize("program", ["redis-server", "valkey-server"])
@pytest.mark.parametrize("serves_stale_data", ["yes", "no"])
def test_a_connection_to_a_demoted_server_is_made_again(program, serves_stale_data, tmp_path, open_store):
    address = tmp_path / "primary"
    with (
        Node(
            tmp_path / "old",
            program,
            config={"unixsocket": "s", "replica-serve-stale-data": serves_stale_data},
        ) as old,
        Node(tmp_path / "new", program, config={"unixsocket": "s"}) as new,
    ):
        address.symlink_to(old.folder / "s")
        store = open_store(f"unix://{address}")
        assert store.commit([replacing(None, Write(b"first", b"1", FOREVER))]) == [True]
        old.ask("REPLICAOF", HOST, free_port())
        address.unlink()
        address.symlink_to(new.folder / "s")
        assert store.commit([replacing(None, Write(b"second", b"2", FOREVER))]) == [True]
        assert (new.ask("GET", "second"), store.losses) == (b"2", 1)
