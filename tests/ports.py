"""Ports for servers that can't be told to pick their own."""

import socket


def free_port():
    """For the next minute the kernel gives it to nobody who asks for any port, yet a server can bind it.

    That is what a connection leaves behind (TIME_WAIT) when the listener's side closes it first.
    """
    with socket.create_server(("127.0.0.1", 0)) as listener, socket.create_connection(listener.getsockname()):
        listener.accept()[0].close()
        return listener.getsockname()[1]
