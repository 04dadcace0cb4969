"""Records for kdt-report, made by arithmetic alone. Usage: records.py KIND [ARGUMENT]."""
import json
import sys

PHASES = {"systemInterface": 30, "staticRuntime": 20, "uikitInit": 25, "sceneCreation": 25,
          "willFinishLaunching": 5, "didFinishLaunching": 75, "sceneWillConnect": 20,
          "sceneWillEnterForeground": 10, "initialFrame": 50}
START = 1798190000


def stamp(name):
    return {"captureId": "c1", "labels": {name or "build": name or "old"},
            "device": {"udid": "U", "model": name or "iPhone14,5", "ios": "16.7"}}


def figure(ms):
    return {"quality": "candidate", "ms": ms}


def launch(name=None):
    """260 ms in all, so that a character of the waterfall is 10 ms."""
    phases, start = {}, 0
    for key, ms in PHASES.items():
        phases[key] = {**figure(ms), "startMs": start}
        start += ms
    return {"type": "launch", "app": name or "com.example.shop", "version": name or "42",
            "process": name or "Shop", "pid": 812, "run": 1, "warmup": False,
            "closeReason": "complete", "hostTime": START, "total": figure(start), "phases": phases,
            "coverage": {"measured": 9, "requiredComplete": True},
            "sourceQuality": {"lossFree": True, "deviceLostEventMarkerCount": 0}, **stamp(name)}


def explained(name=None):
    unknown = {"quality": "missing", "ms": None, "reason": "gap"}
    busiest = {"quality": "candidate", "items": [{"pid": 9, "process": name or "mds", "ms": 7.5}]}
    phases = {key: {"onCpu": figure(ms * 0.75), "offCpu": figure(ms * 0.25), "blocked": unknown,
                    "busiest": busiest} for key, ms in PHASES.items()}
    phases["uikitInit"].update(onCpu=unknown, offCpu=unknown)
    images = [{"image": name or "/var/Shop.app/Ads.framework/Ads", "ms": 12.25, "count": 3},
              {"image": "/usr/lib/libz.dylib", "ms": 0.001, "count": 1}]
    why = {"phases": phases, "initializers": {"quality": "candidate", "items": images},
           "loads": {"quality": "missing", "reason": "old-dyld", "items": None}}
    audit = {key: {"begin": 1, "end": 13 if key == "initialFrame" else 1} for key in PHASES}
    return {**launch(name), "why": why, "audit": audit}


def series(ms):
    return {"quality": "candidate", "n": 3, "median": ms, "mad": 1, "min": ms - 1, "max": ms + 2,
            "ci95": [ms - 1, ms + 2], "values": [ms - 1, None, ms, ms + 2]}


def summary(name=None):
    return {"type": "summary", "app": name or "com.example.shop", "runs": 4, "total": series(260),
            "phases": {key: series(ms) for key, ms in PHASES.items()},
            "requiredCompleteRate": 0.75, "lossMarkerRate": 0.25, **stamp(name)}


def difference(ms, shift):
    return {"shiftMs": shift, "shiftPercent": 100 * shift / ms, "p": 0.0001 if shift else 1,
            "ci95Ms": [shift - 2, shift + 2],
            "ci95Percent": [100 * (shift - 2) / ms, 100 * (shift + 2) / ms],
            "old": series(ms), "new": series(ms + shift)}


def comparison(name=None):
    side = {"runs": 4, "usable": 3}
    return {"type": "comparison", "app": name or "com.example.shop", "key": "build",
            "old": {"name": name or "a", **side}, "new": {"name": "b", **side},
            "verdict": "regression", "message": name or "It is slower.", "suspect": "staticRuntime",
            "warnings": [name or "The models differ."], "total": difference(260, 52),
            "phases": {key: difference(ms, 52 * (key == "staticRuntime"))
                       for key, ms in PHASES.items()}, **stamp(name)}


def rate(second, value, name=None):
    return {"type": "metric", "metric": name or "net.send", "scope": "process",
            "app": name or "com.example.shop", "pid": 812, "value": value, "unit": "bytes/s",
            "quality": "warmup" if value is None else "candidate", "rawDelta": value,
            "windowSeconds": None if value is None else 1, "hostTime": START + second,
            "hostMono": second, **stamp(name)}


def life(second, event, name=None):
    return {"type": "life", "event": event, "app": name or "com.example.shop", "pid": 812,
            "generation": 1, "hostTime": START + second, "hostMono": second, **stamp(name)}


def rates(values):
    """One a second from 0 on: a number, "null" for a warm-up, or nothing for silence."""
    return [rate(second, json.loads(value)) for second, value in enumerate(values.split(","))
            if value]


def day(seconds):
    """Each value from 0 to seconds - 1 once, out of order; and a lifecycle event now and then."""
    for second in range(int(seconds)):
        yield rate(second + 1, second * 7919 % int(seconds))
        if second % 10 == 0:
            yield life(second + 1, "observed-rebound")


def everything(name=None):
    return [explained(name), launch(name), summary(name), comparison(name),
            life(0, "observed-running", name), rate(0, None, name), rate(1, 100, name),
            rate(1, 7), rate(2, 300, name), life(3, "observed-terminated", name),
            {"type": "rejected", "source": "gpu", "reason": name or "no known key", "hostMono": 3}]


KINDS = {kind.__name__: kind for kind in (launch, explained, summary, comparison, rates, day,
                                          everything)}

if __name__ == "__main__":
    made = KINDS[sys.argv[1]](*sys.argv[2:])
    for record in [made] if isinstance(made, dict) else made:
        print(json.dumps(record, separators=(",", ":")))
