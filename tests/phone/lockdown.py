"""lockdownd, and the ports on which it starts services."""
import contextlib
import itertools
import plistlib
import socket
import struct
import sys

from . import tls, wire

PORT = 62078
IDLE_SECONDS = 10
PLAIN_INSTRUMENTS = "com.apple.instruments.remoteserver"
SECURE_INSTRUMENTS = PLAIN_INSTRUMENTS + ".DVTSecureSocketProxy"
# The bytes sent and received: in macOS's tcp_connection_info, and in Linux's tcp_info.
TCP_OPTION, TCP_BYTES = ((0x106, struct.Struct("64xQ16xQ")) if sys.platform == "darwin"
                         else (socket.TCP_INFO, struct.Struct("120xQQ")))


def receive(sock):
    return plistlib.loads(wire.read_exactly(sock, *struct.unpack(">I", wire.read_exactly(sock, 4))))


def send(sock, message):
    data = plistlib.dumps(message)
    sock.sendall(struct.pack(">I", len(data)) + data)


class Lockdown:
    def __init__(self, device, identities):
        self._device, self._args, self._identities = device, device.args, identities
        self._ports = {}
        self._port_numbers = itertools.cycle(range(49200, 60000))
        device.lockdown = self
        if device.version < (17,):
            name = PLAIN_INSTRUMENTS if device.version < (14,) else SECURE_INSTRUMENTS
            device.register_service(name, device.serve_instruments)
        if device.address:
            wire.serve_all(socket.create_server((device.address, PORT)),
                           lambda sock: self._dialled(sock, PORT))

    def claim(self, port, transport):
        """Returns what serves a new connection to `port`, or None. A service's port works once."""
        self._device.log("connect", port=port, transport=transport)
        handler = self._serve if port == PORT else self._ports.pop(port, None)
        if not handler or not self._device.plugged or self._args.broken == self._device.number:
            return None

        def serve(sock):
            with self._device.cable(sock):
                handler(sock, transport)
        return serve

    def _dialled(self, sock, port):
        sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        handler = self.claim(port, "wifi")
        if handler:
            handler(sock)

    def _open_port(self):
        if not self._device.address:
            return next(self._port_numbers)
        listener = socket.create_server((self._device.address, 0))
        listener.settimeout(30)
        port = listener.getsockname()[1]
        wire.in_thread(wire.serve_one, lambda waiting: wire.serve_one(
            lambda sock: self._dialled(sock, port), waiting.accept()[0]), listener)
        return port

    def _values(self, domain):
        device = self._device
        if domain == "com.apple.security.mac.amfi" and device.version >= (16,):
            return {"DeveloperModeStatus": device.developer_mode}
        return {} if domain else {
            "DeviceName": self._args.name, "DeviceClass": "iPhone", "ProductName": "iPhone OS",
            "ProductType": device.model, "ProductVersion": device.ios, "BuildVersion": device.build,
            "UniqueDeviceID": device.udid, "UniqueChipID": device.number,
            "CPUArchitecture": "arm64e", "PasswordProtected": device.locked}

    def _get_value(self, request):
        values = self._values(request.get("Domain"))
        if request.get("Key") == "DevicePublicKey":
            values["DevicePublicKey"] = self._identities.public_key()
        value = values.get(request["Key"]) if request.get("Key") else values
        echo = {key: request[key] for key in ("Domain", "Key") if key in request}
        return {**echo, "Error": "MissingValue"} if value is None else {**echo, "Value": value}

    def _start_service(self, name):
        device = self._device
        if device.never_unlocked:
            return {"Error": "PasswordProtected"}
        if name not in device.services or (name.startswith(PLAIN_INSTRUMENTS)
                                           and not device.image_mounted):
            return {"Error": "InvalidService"}
        port = self._open_port()
        self._ports[port] = lambda sock, transport: self._run_service(name, sock, transport)
        return {"Service": name, "Port": port,
                **({"EnableServiceSSL": True} if device.services[name][1] else {})}

    def _run_service(self, name, sock, transport):
        handler, secure = self._device.services[name]
        with contextlib.ExitStack() as stack:
            stream = sock
            if secure:
                wire.misbehave(self._args, "tls", sock)
                wrapped = stack.enter_context(self._identities.accept(sock))
                stream = sock if name == PLAIN_INSTRUMENTS else wrapped
            # A tunnel counts its own packets, and only Linux counts a socket's bytes.
            if transport == "wifi" and "CoreDeviceProxy" not in name and sys.platform == "linux":
                stack.enter_context(self._as_flow(sock))
            if transport == "usb" or stack.enter_context(self._device.heartbeat.keep(name, sock)):
                handler(stream)

    @contextlib.contextmanager
    def _as_flow(self, sock):
        """While this lasts, the connection is among the phone's network traffic."""
        def count():
            sent, received = TCP_BYTES.unpack(
                sock.getsockopt(socket.IPPROTO_TCP, TCP_OPTION, TCP_BYTES.size))
            return received, sent
        (phone, port), (host, host_port) = sock.getsockname(), sock.getpeername()
        flow = {"phone": phone, "host": host, "ports": (port, host_port), "bytes": count}
        with self._device.lock:
            self._device.tunnels.append(flow)
        try:
            yield
        finally:
            with self._device.lock:
                self._device.tunnels.remove(flow)

    def _answer(self, kind, request, in_session, transport):
        if kind == "QueryType":
            return {"Type": "com.apple.mobile.lockdown"}
        if kind == "GetValue":
            withheld = self._args.private and transport == "wifi" and not in_session
            return {"Error": "GetProhibited"} if withheld else self._get_value(request)
        if kind == "StartSession":
            if in_session:
                return {"Error": "SessionActive"}
            if self._args.unpaired or self._args.forgotten or request.get("HostID") != tls.HOST_ID:
                return {"Error": "InvalidHostID"}
            return {"SessionID": "53333333-4444-5555-6666-777777777777", "EnableSessionSSL": True}
        if kind == "Pair":
            return {"Error": "PairingDialogResponsePending"}
        if kind not in ("StartService", "StopSession"):
            return {"Error": "InvalidRequest"}
        if not in_session:
            return {"Error": "SessionInactive"}
        return self._start_service(request.get("Service", "")) if kind == "StartService" else {}

    def _converse(self, sock, in_session, transport):
        """Returns when a session starts or stops."""
        while True:
            sock.settimeout(IDLE_SECONDS)
            request = receive(sock)
            sock.settimeout(None)
            kind = request.get("Request", "")
            reply = self._answer(kind, request, in_session, transport)
            self._device.log("lockdown", request=kind, key=request.get("Key"),
                             service=request.get("Service"), error=reply.get("Error"))
            wire.misbehave(self._args, "lockdown", sock)
            send(sock, {"Request": kind, **reply})
            if kind in ("StartSession", "StopSession") and "Error" not in reply:
                return

    def _serve(self, sock, transport):
        while True:
            self._converse(sock, False, transport)
            wire.misbehave(self._args, "lockdown-tls", sock)
            with self._identities.accept(sock) as wrapped:
                self._converse(wrapped, True, transport)
                wrapped.unwrap()
