"""The two ports at the phone's end of any tunnel."""
import socket

from . import bulk, rsd


class Ports:
    def __init__(self, device, rsd_listener, instruments_listener):
        self._device = device
        self.listeners = rsd_listener, instruments_listener
        self.rsd, self.instruments = (sock.getsockname()[1] for sock in self.listeners)

    def serve(self, sock, port):
        device = self._device
        sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        if not device.plugged:
            return
        if port == self.rsd:
            with device.cable(sock):
                rsd.Conversation(device, sock, self.instruments).serve()
        elif port == self.instruments and device.args.tunnel_bulk is not None:
            bulk.serve(device, sock)
        elif port == self.instruments:
            device.serve_instruments(sock)
