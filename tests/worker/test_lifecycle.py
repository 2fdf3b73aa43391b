"""The watchdog, stopping, and several processes on one host."""

import shutil
import signal
import subprocess

import psutil
import pytest

from feedrank.worker import prepare_topics, running
from tests.services import KafkaServer, free_port
from tests.state.scenario import Feed
from tests.worker.client import wait_until
from tests.worker.conftest import fresh_settings
from tests.worker.hanging_worker import PROGRAM
from tests.worker.process import WorkerProcess, worker_process
from tests.worker.requests import ask, ids, page


@pytest.mark.parametrize(
    ("hang", "last_words"),
    [("batch", "lag and no progress"), ("consumer", "lag and no progress"), ("kernel", "_holds_the_gil")],
)
def test_the_watchdog_ends_a_worker_that_hangs(client, settings, empty_redis, tmp_path, hang, last_words):
    with worker_process(
        settings, empty_redis, tmp_path, "--watchdog", "6", program=[*PROGRAM, hang]
    ) as worker:
        client.send(client.topics.candidates, page("r1"))
        assert worker.wait(60) == 1
    assert worker.logged(last_words) == 1
    assert client.committed(client.topics.candidates) == 0


@pytest.mark.skipif(shutil.which("java") is None, reason="java is not installed")
def test_a_kafka_outage_longer_than_the_watchdog_is_held(empty_redis, tmp_path):
    with KafkaServer(tmp_path / "kafka") as kafka:
        settings, flags = fresh_settings(kafka.brokers), ["--create-topics", "--watchdog", "30"]
        with worker_process(settings, empty_redis, tmp_path, *flags) as worker:
            kafka.kill()
            with pytest.raises(subprocess.TimeoutExpired):
                worker.wait(32)
            assert worker.get("/readyz") == (503, "waiting for Kafka\n")
            kafka.start()
            wait_until(lambda: worker.get("/readyz")[0] == 200, 60)
            kafka.kill()
            worker.terminate()
            assert worker.wait(60) == 0


def test_sigterm_ends_a_worker_whose_batch_never_returns(client, settings, empty_redis, tmp_path):
    with worker_process(settings, empty_redis, tmp_path, program=[*PROGRAM, "batch"]) as worker:
        client.send(client.topics.candidates, page("r1"))
        worker.wait_for_log("hanging")
        worker.terminate()
        wait_until(lambda: worker.get("/readyz") == (503, "stopping\n"))
        assert worker.wait(60) == 1
    assert worker.logged("still not stopped") == 1
    assert client.committed(client.topics.candidates) == 0


def workers_of(parent):
    wait_until(lambda: parent.logged("assigned 3 partitions") >= 2 and parent.get("/readyz")[0] == 200, 120)
    return [psutil.Process(pid) for pid in {entry["pid"] for entry in parent.entries()} - {parent.pid}]


def test_processes_share_the_work_and_one_port_and_stop_together(client, settings, empty_redis, tmp_path):
    port = free_port()
    with worker_process(
        settings, empty_redis, tmp_path, "--processes", "2", "--http-port", str(port)
    ) as parent:
        children = workers_of(parent)
        slates = [ask(client, page(number), partition=number) for number in range(2)]
        assert (list(map(ids, slates)), parent.port, len(children)) == ([["a", "b"], ["c", "d"]], port, 2)
        wait_until(lambda: [parent.metric("slates_total", process=number) for number in "01"] == [1, 1])
        parent.terminate()
        assert parent.wait(60) == 0
    assert (parent.logged('"stopped"'), client.committed(client.topics.candidates)) == (2, 2)
    assert not any(child.is_running() for child in children)


@pytest.mark.parametrize("victim", ["parent", "child"])
def test_no_process_outlives_another(client, settings, empty_redis, tmp_path, victim):
    with worker_process(settings, empty_redis, tmp_path, "--processes", "2") as parent:
        children = workers_of(parent)
        (parent if victim == "parent" else children[0]).kill()
        assert parent.wait(60) == (-signal.SIGKILL if victim == "parent" else 1)
        wait_until(lambda: parent.logged('"stopped"') == (2 if victim == "parent" else 1))


def test_a_second_worker_needs_no_settings_and_a_taken_port_is_one_line(
    client, settings, empty_redis, tmp_path
):
    with (
        worker_process(settings, empty_redis, tmp_path / "first") as first,
        WorkerProcess(settings, empty_redis, tmp_path / "clash", "--http-port", str(first.port)) as clash,
        worker_process(settings, empty_redis, tmp_path / "second") as second,
    ):
        assert second.port != first.port
        assert clash.wait(60) == 1
    [line] = clash.log.read_text().splitlines()
    assert line.startswith(f"cannot listen on 127.0.0.1 port {first.port}")


def test_a_worker_starts_on_topics_whose_partitions_are_still_being_made(
    kafka_brokers, redis_url, open_store
):
    settings = fresh_settings(kafka_brokers, partitions=40)
    service = Feed(open_store(redis_url), settings.group).service
    service.warm_up()
    prepare_topics(settings)
    with running(service, settings) as worker:
        assert worker.serving.is_set()
