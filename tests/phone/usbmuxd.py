"""The host's usbmuxd, with the simulated phones attached to it."""
import os
import plistlib
import socket
import struct
import subprocess
import sys
import threading

from . import tls, wire

HEADER = struct.Struct("<IIII")
OK, BAD_COMMAND, BAD_DEVICE, REFUSED, BAD_VERSION = 0, 1, 2, 3, 6


def _result(number):
    return {"MessageType": "Result", "Number": number}


def _send(sock, tag, message):
    data = plistlib.dumps(message)
    sock.sendall(HEADER.pack(HEADER.size + len(data), 1, 8, tag) + data)


def _library_layout():
    """libimobiledevice 1.3 takes only the BSD sockaddr, and 1.4 only the host's own."""
    try:
        newer = subprocess.run(["pkg-config", "--atleast-version=1.3.1", "libimobiledevice-1.0"])
    except FileNotFoundError:
        return "bsd"
    return "linux" if sys.platform == "linux" and newer.returncode == 0 else "bsd"


def _sockaddr(address, layout):
    if ":" in address:
        family = b"\x1c\x1e" if layout == "bsd" else b"\x0a\x00"
        return family + bytes(6) + socket.inet_pton(socket.AF_INET6, address) + bytes(4)
    family = b"\x10\x02" if layout == "bsd" else b"\x02\x00"
    return family + bytes(2) + socket.inet_aton(address) + bytes(8)


class Usbmuxd:
    def __init__(self, args, journal, devices, identities):
        self._args, self._journal = args, journal
        self._devices, self._identities = devices, identities
        self._layout = args.sockaddr
        if self._layout == "auto" and args.link != "usb":
            self._layout = _library_layout()
        self._lock = threading.Lock()
        self._listeners = set()
        self._last_id = 0
        self._attached = {}
        for device in devices:
            device.on_plug.append(self._update)
            self._update(device)
        wire.serve_all(wire.listen_unix(os.path.join(args.dir, "usbmuxd")), self._serve)

    def _record(self, number):
        device, transport = self._attached[number]
        properties = {"DeviceID": number, "SerialNumber": device.udid}
        if transport == "usb":
            properties.update(ConnectionType="USB", ProductID=0x12A8, LocationID=device.number,
                              ConnectionSpeed=480000000)
        else:
            address = _sockaddr(self._args.listed_at or device.address, self._layout)
            properties.update(ConnectionType="Network", NetworkAddress=address)
        return {"MessageType": "Attached", "DeviceID": number, "Properties": properties}

    def _update(self, device):
        """A phone gets new ids each time it is plugged in. Wi-Fi comes first, to catch hosts
        that take the first entry."""
        with self._lock:
            for number in [n for n, entry in self._attached.items() if entry[0] is device]:
                del self._attached[number]
                self._broadcast({"MessageType": "Detached", "DeviceID": number})
            for transport in "wifi", "usb":
                hidden = transport == "wifi" and self._args.unlisted
                if device.plugged and device.link in (transport, "both") and not hidden:
                    self._last_id += 1
                    self._attached[self._last_id] = device, transport
                    self._broadcast(self._record(self._last_id))

    def _broadcast(self, event):
        for sock in list(self._listeners):
            try:
                _send(sock, 0, event)
            except OSError:
                self._listeners.discard(sock)

    def _listen(self, sock, tag):
        with self._lock:
            _send(sock, tag, _result(OK))
            for number in self._attached:
                _send(sock, 0, self._record(number))
            self._listeners.add(sock)
        try:
            wire.ignore(sock)
        finally:
            with self._lock:
                self._listeners.discard(sock)

    def _connect(self, sock, tag, request):
        device, transport = self._attached.get(request.get("DeviceID"), (None, None))
        if not device:
            return _send(sock, tag, _result(BAD_DEVICE))
        swapped = request.get("PortNumber", 0)
        handler = device.lockdown.claim((swapped & 0xFF) << 8 | swapped >> 8, transport)
        _send(sock, tag, _result(OK if handler else REFUSED))
        if handler:
            handler(sock)

    def _answer(self, kind, request):
        if kind == "ListDevices":
            with self._lock:
                return {"DeviceList": [self._record(number) for number in self._attached]}
        if kind == "ReadBUID":
            return {"BUID": tls.BUID}
        if kind == "ReadPairRecord":
            known = any(device.udid == request.get("PairRecordID") for device in self._devices)
            if known and not self._args.unpaired:
                return {"PairRecordData": self._identities.pair_record}
            return _result(BAD_DEVICE)
        return _result(BAD_COMMAND)

    def _serve(self, sock):
        while True:
            length, version, _, tag = HEADER.unpack(wire.read_exactly(sock, HEADER.size))
            body = wire.read_exactly(sock, length - HEADER.size)
            if version != 1:
                return _send(sock, tag, _result(BAD_VERSION))
            request = plistlib.loads(body)
            kind = request.get("MessageType")
            self._journal.log("mux", request=kind, pairRecord=request.get("PairRecordID"))
            wire.misbehave(self._args, "usbmuxd", sock)
            if kind == "Listen":
                return self._listen(sock, tag)
            if kind == "Connect":
                return self._connect(sock, tag, request)
            _send(sock, tag, self._answer(kind, request))
