import pytest

from feedrank.state.memory import MemoryStore
from tests.services.redis_setups import Watched
from tests.state.scenario import Feed, despite_outage, feedrank, one_line
from tests.worker.client import wait_until


@pytest.fixture
def watched(tmp_path):
    with Watched(tmp_path) as watched:
        yield watched


@pytest.mark.parametrize("program", ["redis-server", "valkey-server"])
def test_the_replica_takes_over_from_a_primary_that_dies(program, tmp_path, open_store):
    with Watched(tmp_path, program=program) as watched:
        feed, twin = Feed(open_store(watched.url)), Feed(MemoryStore())
        assert feed.story() == twin.story()
        watched.wait_until_able_to_fail_over()
        wait_until(lambda: watched.replica.has_caught_up_with(watched.primary))
        watched.primary.kill()
        assert despite_outage(lambda: feed.page(4)) == twin.page(4)
        assert watched.replica.is_primary()


def test_a_replaced_primary_is_left_while_it_still_takes_writes(watched, open_store):
    store = open_store(watched.url)
    assert store.read([b"where"]) == [None]
    watched.wait_until_able_to_fail_over()
    watched.sentinels[0].ask("SENTINEL", "FAILOVER", "feed")
    wait_until(watched.replica.is_primary)
    watched.replica.ask("SET", "where", "new")
    wait_until(lambda: store.read([b"where"]) == [b"new"])
    assert watched.primary.is_primary()


def test_one_sentinel_is_enough_to_start_and_none_to_carry_on(watched, open_store):
    feed, twin = Feed(open_store(watched.url)), Feed(MemoryStore())
    for sentinel in watched.sentinels[:2]:
        sentinel.kill()
    assert feed.story() == twin.story()
    watched.sentinels[2].kill()
    assert "no sentinel names" in one_line(feedrank("user", "show", "u1", redis_url=watched.url))
    assert [feed.page(n) for n in range(4, 15)] == [twin.page(n) for n in range(4, 15)]


def test_a_wrong_name_gives_one_line(watched):
    line = one_line(feedrank("user", "show", "u", redis_url=watched.url.replace("/feed", "/food")))
    assert "no sentinel names a primary for food" in line
    assert "does not know that name" in line
