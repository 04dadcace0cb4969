"""Stand-ins for the programs that hold a tunnel for others. Loopback takes the tunnel's place."""
import json
import os
import socket
import struct

from .. import wire
from .mischief import misbehave
from .ports import Ports
from .proxy import new_prefix

KINDS = ["rsd", "tunneld", "go-ios", "go-ios-userspace"]
LOOPBACK = "::1"


def _publish(directory, name, text):
    with open(os.path.join(directory, name), "w") as file:
        print(text, file=file)


def _tunnel_socket():
    sock = socket.socket(socket.AF_INET6)
    sock.bind((LOOPBACK, 0))
    return sock


class Tunnel:
    def __init__(self, device, userspace):
        self.device = device
        self.ports = Ports(device, [_tunnel_socket() for _ in range(Ports.needed(device))],
                           shared=True)
        self.address, self.relay_port = LOOPBACK, 0
        if userspace:
            relay = socket.create_server(("127.0.0.1", 0))
            self.address, self.relay_port = new_prefix() + "1", relay.getsockname()[1]
            wire.serve_all(relay, self._relay)
            return
        for listener in self.ports.listeners:
            listener.listen()
            wire.serve_all(listener, lambda sock: self.ports.serve(sock, sock.getsockname()[1]))

    def _relay(self, sock):
        address, port = struct.unpack("<16sI", wire.read_exactly(sock, 20))
        if address == socket.inet_pton(socket.AF_INET6, self.address):
            self.ports.serve(sock, port)


class Daemon:
    def __init__(self, args):
        self._args, self.tunnels = args, []
        self._dead = _tunnel_socket()  # bound and never listening, so that it refuses
        listener = socket.create_server(("127.0.0.1", args.outside_port))
        wire.serve_all(listener, self._serve)
        _publish(args.dir, "tunneld", f"127.0.0.1:{listener.getsockname()[1]}")

    def _answer(self, path):
        """Returns None for a path that this daemon does not have."""
        live = [tunnel for tunnel in self.tunnels if tunnel.device.plugged]
        stale = [self._dead.getsockname()[1]] * self._args.outside_stale
        if self._args.outside == "tunneld":
            return None if path != "/" else {tunnel.device.udid: [
                {"tunnel-address": tunnel.address, "tunnel-port": port, "interface": "simulated"}
                for port in stale + [tunnel.ports.rsd]] for tunnel in live}
        return None if path != "/tunnels" else [
            {"address": tunnel.address, "rsdPort": tunnel.ports.rsd, "udid": tunnel.device.udid,
             "userspaceTun": bool(tunnel.relay_port), "userspaceTunPort": tunnel.relay_port}
            for tunnel in live]

    def _serve(self, sock):
        request = b""
        while not request.endswith(b"\r\n\r\n"):
            request += wire.read_exactly(sock, 1)
        path = request.decode().split()[1]
        self.tunnels[0].device.log("daemon", path=path)
        misbehave(self._args, "daemon", sock, lambda text: text + b"\r\n")
        answer = self._answer(path)
        status, body = ("404 Not Found", "") if answer is None else ("200 OK", json.dumps(answer))
        body = {"daemon-json": "<html>", "daemon-flood": " " * (8 << 20)}.get(
            self._args.tunnel_nonsense, body)
        # tunneld gives a length. Go ends a longer answer to HTTP/1.0 by closing.
        length = f"content-length: {len(body)}\r\n" * (self._args.outside == "tunneld")
        sock.sendall(f"HTTP/1.1 {status}\r\n{length}\r\n{body}".encode())
        if length:
            wire.ignore(sock)


def attach(device, args):
    tunnel = Tunnel(device, userspace=args.outside == "go-ios-userspace")
    if args.outside == "rsd":
        _publish(args.dir, f"rsd{device.number}", f"[{tunnel.address}]:{tunnel.ports.rsd}")
        return
    if device.number == 1:
        args.daemon = Daemon(args)
    args.daemon.tunnels.append(tunnel)
