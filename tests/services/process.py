"""A server that runs as a child process and can be stopped, killed, frozen and started again."""

import signal
import socket
import subprocess
import time
from pathlib import Path

HOST = "127.0.0.1"
START_SECONDS = 120
STOP_SECONDS = 30


class Unavailable(Exception):
    """This machine lacks something that the server needs. The text says what."""


_PORTS_GIVEN = set()


def free_port():
    """Never the same twice, since a server that needs several binds none until it has them all."""
    while True:
        with socket.socket() as probe:
            probe.bind((HOST, 0))
            port = probe.getsockname()[1]
        if port not in _PORTS_GIVEN:
            _PORTS_GIVEN.add(port)
            return port


def require_free(port):
    """Refuse a taken port, or its owner would be mistaken for our server."""
    with socket.socket() as probe:
        probe.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        try:
            probe.bind((HOST, port))
        except OSError as error:
            raise Unavailable(f"port {port} is already in use") from error


class Server:
    """Keeps its port and its folder across restarts.

    Readiness is read from the log, so it needs no credentials when a test turns on TLS or passwords.
    """

    ready_line: bytes

    def __init__(self, folder, port=None):
        self.folder = Path(folder)
        self.folder.mkdir(parents=True, exist_ok=True)
        self.log = self.folder / "server.log"
        self.port = port or free_port()
        self.process = None

    def command(self):
        raise NotImplementedError

    def start(self):
        require_free(self.port)
        command = self.command()
        with self.log.open("wb") as log:
            self.process = subprocess.Popen(
                command, stdin=subprocess.DEVNULL, stdout=log, stderr=log, cwd=self.folder
            )
        try:
            self._wait_until_ready()
        except BaseException:
            self.kill()
            raise

    def stop(self):
        """Shut down cleanly, as an operator would."""
        self.thaw()
        self.process.terminate()
        try:
            self.process.wait(STOP_SECONDS)
        except subprocess.TimeoutExpired:
            self.kill()

    def kill(self):
        self.process.kill()
        self.process.wait()

    def restart(self):
        self.stop()
        self.start()

    def freeze(self):
        """Keep connections open and answer nothing, until `thaw`."""
        self.process.send_signal(signal.SIGSTOP)

    def thaw(self):
        self.process.send_signal(signal.SIGCONT)

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.kill()

    def _wait_until_ready(self):
        deadline = time.monotonic() + START_SECONDS
        while self.ready_line not in self.log.read_bytes():
            if self.process.poll() is not None or time.monotonic() > deadline:
                log_end = self.log.read_text(errors="replace")[-3000:]
                raise RuntimeError(f"{type(self).__name__} did not start:\n{log_end}")
            time.sleep(0.05)
