"""The diagnostics relay, and the battery that it reads."""
import time

from .. import lockdown
from ..clock import SECOND
from ..processes import Counter

SERVICE, SOURCE = "com.apple.mobile.diagnostics_relay", "battery"
UPDATE_TICKS = 20 * SECOND
CAPACITY_MAH, FIRST_MAH, CHARGING_MILLIAMPS = 2900, 2320, 1602


class Battery:
    """It is measured every 20 s, and every reading in between repeats that measurement."""

    def __init__(self, device):
        self._device = device
        self._charge = Counter(0, device.clock.now())  # In milliamp-seconds.
        self._reading = self._update = None
        self.connect(device.link != "wifi" and not device.args.on_battery)

    def connect(self, external):
        self._external = external
        self._charge.set_rate(CHARGING_MILLIAMPS if external else -self._device.args.drain,
                              self._device.clock.now())

    def _measure(self, now):
        device, current = self._device, self._charge.rate
        mah = min(CAPACITY_MAH, max(0, FIRST_MAH + self._charge.read(now) // 3600))
        level, voltage = mah * 100 // CAPACITY_MAH, 3500 + 800 * mah // CAPACITY_MAH
        temperature = 2929 + 40 * device.heat.level(now)
        measured = int(device.clock.unix(now - now % UPDATE_TICKS))
        device.truth("battery", updateTime=measured, level=level, temperature=temperature / 100,
                     voltage=voltage, current=current, external=self._external,
                     power=None if self._external else -current * voltage / 1000)
        return {"Voltage": voltage, "InstantAmperage": current, "Amperage": current,
                "Temperature": temperature, "CurrentCapacity": level, "MaxCapacity": 100,
                "AppleRawCurrentCapacity": mah, "AppleRawMaxCapacity": CAPACITY_MAH,
                "DesignCapacity": 3227, "CycleCount": 311, "Serial": "PRIVATE-SERIAL",
                "ExternalConnected": self._external, "IsCharging": self._external,
                "UpdateTime": measured}

    def read(self):
        now = self._device.clock.now()
        if self._update != now // UPDATE_TICKS:
            self._update, self._reading = now // UPDATE_TICKS, self._measure(now)
        return dict(self._reading)


def _entry(device, request):
    form, entry = device.args.battery_form, device.battery.read()
    wanted = request.get("EntryClass") or request.get("EntryName")
    if form == "unsigned":
        entry.update({key: entry[key] % 2**64 for key in ("InstantAmperage", "Amperage")})
    if form == "pack":
        pack = {"BatteryData": {"Temperature": entry.pop("Temperature")}}
        if wanted == "AppleSmartBatteryPack":
            return pack
    found = form != "absent" and wanted in ("IOPMPowerSource", "AppleSmartBattery")
    return entry if found else None


def io_registry(device, request):
    injected = device.injected.get(SOURCE)
    entry = injected.pop(0) if injected else _entry(device, request)
    return {"Status": "Success", "Diagnostics": {} if entry is None else {"IORegistry": entry}}


def serve(device, sock):
    while True:
        request = lockdown.receive(sock)
        kind = request.get("Request")
        device.log("diagnostics", request=kind)
        if kind == "Goodbye":
            return lockdown.send(sock, {"Status": "Success"})
        while SOURCE in device.silenced:
            time.sleep(0.02)
        with device.lock:
            answer = device.diagnostics.get(kind)
            reply = answer(device, request) if answer else {"Status": "UnknownRequest"}
        lockdown.send(sock, reply)
