"""A TCP proxy in front of the coordinator's engine port, which loses one message."""

import socket
import threading
from contextlib import suppress

# A plan of a pass holds this, so a reply with it gives a worker a task.
TASK_MARK = b"unskew task"


class EngineProxy:
    """Loses the `nth` reply that carries a task. Then it resets that connection, or leaves it open and silent."""

    def __init__(self, upstream_port: int, nth: int, reset: bool) -> None:
        self.has_lost_a_reply = False
        self._upstream_port, self._remaining, self._reset = upstream_port, nth, reset
        self._listener = socket.create_server(("127.0.0.1", 0))
        self._sockets = [self._listener]
        self.port: int = self._listener.getsockname()[1]
        threading.Thread(target=self._accept, daemon=True).start()

    def _accept(self) -> None:
        with suppress(OSError):
            while True:
                worker, _ = self._listener.accept()
                coordinator = socket.create_connection(("127.0.0.1", self._upstream_port))
                self._sockets += [worker, coordinator]
                for source, sink in [(worker, coordinator), (coordinator, worker)]:
                    sink.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                    threading.Thread(target=self._pump, args=(source, sink, sink is worker), daemon=True).start()

    def _pump(self, source: socket.socket, sink: socket.socket, carries_replies: bool) -> None:
        with suppress(OSError):
            while chunk := source.recv(1 << 20):
                if carries_replies and TASK_MARK in chunk:
                    self._remaining -= 1
                    if self._remaining == 0:
                        self.has_lost_a_reply = True
                        if self._reset:
                            break
                        return
                sink.sendall(chunk)
        _hang_up(source, sink)

    def close(self) -> None:
        _hang_up(*self._sockets)
        for connection in self._sockets:
            connection.close()


def _hang_up(*connections: socket.socket) -> None:
    for connection in connections:
        with suppress(OSError):
            connection.shutdown(socket.SHUT_RDWR)
