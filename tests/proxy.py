"""A proxy on loopback that counts round trips, and can delay, cut and fail them."""

import contextlib
import itertools
import select
import socket
import threading
import time

FAULTS = ("cut the request", "lose the answer", "cut the answer", "fail", "delay")


class Proxy:
    """A request is all that a client sends before the server next speaks, so a pipeline of commands is one.

    With one_in, that share of the requests meets a fault, each kind in turn. `answer` may reply in the server's place.
    """

    def __init__(self, server, *, delay=0, one_in=0, tls=None, answer=lambda request: None):
        self.server, self.delay, self.one_in, self.tls, self.answer = server, delay, one_in, tls, answer
        self.requests, self.struck = [], []
        self._faults = itertools.cycle(FAULTS)
        self._listener = socket.create_server(("127.0.0.1", 0), backlog=256)
        self.port = self._listener.getsockname()[1]
        threading.Thread(target=self._accept, daemon=True).start()

    def close(self):
        self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()

    def _accept(self):
        with contextlib.suppress(OSError):
            while True:
                threading.Thread(target=self._serve, args=[self._listener.accept()[0]], daemon=True).start()

    def _serve(self, client):
        with contextlib.suppress(OSError), client, socket.create_connection(("127.0.0.1", self.server.port)) as server:
            for end in (client, server):
                end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            with self.tls.wrap_socket(client, server_side=True) if self.tls else client as near:
                self._relay(near, server)

    def _relay(self, client, server):
        answered, fault = True, None
        while True:
            ready = select.select([client, server], [], [])[0][0]
            if not (data := ready.recv(1 << 20)):
                return
            if ready is server:
                if fault in ("lose the answer", "cut the answer"):
                    return client.sendall(data[:-1] if fault == "cut the answer" else b"")
                answered = True
                client.sendall(data)
                continue
            if answered:
                answered, fault = False, self._note(data)
                time.sleep(0.05 if fault == "delay" else self.delay)
                if reply := self.server.failure if fault == "fail" else self.answer(data):
                    return _reply_and_hang_up(client, reply)
                if fault == "cut the request":
                    return server.sendall(data[:-1])
            server.sendall(data)

    def _note(self, request):
        self.requests.append(request[:400])
        if self.one_in and len(self.requests) % self.one_in == 0:
            self.struck.append(fault := next(self._faults))
            return fault


def _reply_and_hang_up(client, reply):
    """To close with the request unread would reset the connection, and the reply could be lost."""
    client.sendall(reply)
    client.shutdown(socket.SHUT_WR)
    while client.recv(1 << 20):
        pass
