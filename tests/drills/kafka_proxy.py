"""A way to one Kafka broker that a drill can freeze, while other tests go on using the broker."""

import select
import signal
import socket
from contextlib import contextmanager, suppress
from socketserver import ThreadingTCPServer
from threading import Event, Thread


class KafkaProxy(ThreadingTCPServer):
    def __init__(self, broker):
        super().__init__(("127.0.0.1", 0), self._forward)
        self._broker, self._flowing = broker, Event()
        self._flowing.set()
        # How many requests and answers have had to wait.
        self.held = 0

    def send_signal(self, number):
        """As a process does."""
        self._flowing.clear() if number == signal.SIGSTOP else self._flowing.set()

    def _forward(self, client, *_):
        """Clients go on to the address that the broker gives as its own, so that is replaced with the proxy's."""
        theirs, ours = (host.encode() + port.to_bytes(4) for host, port in (self._broker, self.server_address))
        with suppress(OSError), socket.create_connection(self._broker) as broker:
            while size := (ready := select.select([client, broker], [], [])[0][0]).recv(4, socket.MSG_WAITALL):
                message = size + ready.recv(int.from_bytes(size), socket.MSG_WAITALL)
                self.held += not self._flowing.is_set()
                self._flowing.wait()
                client.sendall(message.replace(theirs, ours)) if ready is broker else broker.sendall(message)


@contextmanager
def proxy_to(broker):
    with KafkaProxy(broker) as proxy:
        Thread(target=proxy.serve_forever, args=[0.05]).start()
        try:
            yield proxy
        finally:
            proxy.shutdown()
