"""Records for kdt-report, made by arithmetic alone. Usage: records.py KIND [ARGUMENT]."""
import json
import random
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


def stack(start, phase, names, samples, state="running", **more):
    """`names` are outermost first. A sample is 2 ms, and a wait 5 ms."""
    frames = [{"function": name, "image": "Shop", "file": "src/shop.c", "line": 10 + depth}
              for depth, name in enumerate(names)][::-1]
    ms = {"running": 2 * samples, "blocked": 5 * samples, None: None}[state]
    return {"type": "stack", "pid": 812, "process": "Shop", "tid": 7, "mainThread": True,
            "phase": phase, "startTicks": start, "state": state, "samples": samples, "ms": ms,
            "quality": "sampled", "frames": frames or None, **stamp(None), **more}


def profile(name="warm_cache", first=1, more=0):
    """Two launches of 50 samples: 4 with no stack, 1 with no time, and 2 of a wait."""
    did = "didFinishLaunching"
    for start, samples in (first, 15 + more), (first + 1, 25 + more):
        yield {**explained(), "startTicks": start, "run": start}
        yield stack(start, did, ["main", name], samples)
        yield stack(start, did, ["main", name, "hash"], 5)
        yield stack(start, did, ["main", "open_db"], 2, "blocked")
        yield stack(start, did, ["main", "open_db"], 1, None)
        yield stack(start, did, [], 4)
        yield stack(start, "initialFrame", ["main", "walk", "walk"], 10)
        yield stack(start, "initialFrame", ["worker"], 8, mainThread=False, tid=8)


def layered():
    """200 ms outside launches, through the system's frames, which are written IMAGE!FUNCTION."""
    def through(names, samples, **more):
        record = stack(None, None, names.split(), samples, **more)
        for frame in record["frames"]:
            image, _, name = frame["function"].rpartition("!")
            frame["system"] = bool(image)
            if image:
                frame.update(function=name, image=image, file=None, line=None)
            if name == "sum_ads":
                frame["aliases"] = ["sum_cart"]
        return record
    warm = "main UIKitCore!run UIKitCore!call warm_cache"
    return [through(f"{warm} Foundation!copy libobjc.A.dylib!objc_msgSend", 40), through(warm, 10),
            through("main sum_ads", 25), through("main UIKitCore!run", 9),
            through("main" + " walk" * 60 + " deep", 1),
            through("libdispatch.dylib!drain", 15, mainThread=False, tid=8),
            {"type": "image", "image": "libobjc.A.dylib", "uuid": "U-OBJC", "symbols": False,
             "path": "/usr/lib/libobjc.A.dylib"}]


def blamed(name="warm_cache"):
    """As from kdt-stats -p --baseline: the function has gained 10 samples in each launch."""
    record = comparison()
    for side, first in ("old", 1), ("new", 3):
        record[side]["launches"] = [{"captureId": "c1", "startTicks": first + i} for i in (0, 1)]
    record["blame"] = [
        {"kind": "function", "name": name, "image": "Shop", "file": "src/shop.c", "line": 11,
         "phase": "didFinishLaunching", "shiftMs": 20, "quality": "sampled", "p": 0.001},
        {"kind": "initializer", "name": "Ads", "shiftMs": 3, "quality": "partial", "p": 0.01}]
    return [{"type": "gate"}, *(one for one in profile(name) if one["type"] == "stack"),
            *profile(name, 3, 10), record]


def spans(name="/a/big.db"):
    def span(kind, call, second, ms, **more):
        return {"type": "span", "kind": kind, "name": call, "pid": 812, "process": "Shop", "tid": 7,
                "traceSeconds": second, "ms": ms, **more, **stamp(None)}
    return [span("bsd", "read", 1, 30, path=name), span("disk", "read", 1.001, 28, path=name),
            span("bsd", "read", 2, 10, path=name), span("bsd", "read", 3, None, path=name),
            span("bsd", "open", 4, 2, path="/absent", errno=2), span("cpu", None, 5, 99)]


def budgets(name="frame.fps"):
    def budget(name, stat, bound, limit, value, unit, verdict, **more):
        return {"type": "budget", "name": name, "stat": stat, "bound": bound, "limit": limit,
                "value": value, "unit": unit, "verdict": verdict, **more}
    return [budget("thermal.state", "max", "at-most", 10, 0, "level", "pass", n=60, covered=1),
            budget("memory.footprint", "slope", "at-most", 1000, None, "bytes", "inconclusive",
                   n=0, covered=0, reason="not-measured"),
            budget(name, "p5", "at-least", 55, 41.5, "fps", "regression", n=54, covered=0.9,
                   experimental=True)]


def trend(name="2027-01-06"):
    """Five nights of 200 ms, and five of 220, of which the last has no usable run."""
    points = [{"at": f"2027-01-{day:02}", "n": 10, "median": 200 + 20 * (day > 5)}
              for day in range(1, 11)]
    points[5]["at"] = name
    points[9].update(n=0, median=None)
    change = {"at": name, "before": 200, "after": 220, "shiftMs": 20, "shiftPercent": 10,
              "p": 0.0001, "suspect": "uikitInit"}
    return {"type": "trend", "app": "com.example.shop", "name": "total", "stat": "median",
            "unit": "ms", "verdict": "regression", "points": points, "changes": [change]}


def lab(nights):
    """Ten apps on three phones. The third night fails; from the 21st, app6 is 15% slower on one."""
    noise = random.Random(1)
    runs = 5 if nights == "1" else 2
    for night in range(int(nights)):
        for phone in range(1 if night == 2 else 3):
            now = START + night * 86400
            origin = {"captureId": f"c{night}-{phone}", "labels": {}, "device": {
                "udid": f"00008110-000000000000000{phone}", "model": f"iPhone1{4 + phone},1"}}
            yield {"type": "capture", "format": 1, "hostTime": now, "hostMono": 0, **origin}
            for app, run in [(app, run) for app in range(10) for run in range(runs) if night != 2]:
                slow = 1.15 if (app, phone) == (6, 1) and night >= 20 else 1
                yield {"type": "launch", "app": f"app{app}", "version": str(40 + night // 10),
                       "mode": "controlled-launch", "run": run + 1, "hostTime": now + run,
                       "total": figure((200 + 30 * app) * slow * noise.gauss(1, 0.005)), **origin}
            yield {"type": "end", "reason": "error" if night == 2 else "done",
                   "error": {"kind": "locked", "message": "unlock it"} if night == 2 else None}


def running(name="checkout"):
    """Ten seconds: a scene from 2 to 6, heat from 5, a hang to 4, a jank to 7, an exit at 8."""
    def at(kind, second, **fields):
        return {"type": kind, "hostMono": second, "hostTime": START + second, **fields,
                **stamp(None)}

    def gauge(second, metric, unit, value, **more):
        return at("metric", second, metric=metric, unit=unit, value=value, scope="device",
                  quality="candidate", **more)
    records = [life(0, "observed-running"), at("mark", 2, name=name), at("mark", 6, name="home"),
               at("hang", 4, ms=1000, process="Shop", quality="candidate", experimental=True),
               at("frame", 7, ms=500, jank=True, bigJank=True, experimental=True),
               {**life(8, "observed-terminated"), "exit": {"cause": "memory-limit", "text": name}}]
    for second in range(11):
        records += [gauge(second, "battery.current", "mA", -100 - 30 * second, experimental=True),
                    gauge(second, "thermal.state", "level", 20 * (second >= 5))]
    return [*sorted(records, key=lambda record: record["hostMono"]),
            {"type": "series", "name": "frame.fps", "scope": "foreground-device", "scene": name,
             "unit": "fps", "n": 4, "seconds": 4, "covered": 1, "p5": 41, "median": 58, "p95": None,
             "max": 60, "experimental": True, **stamp(None)}]


def watched(seconds="60"):
    """Each minute: scenes home, feed from 10 and checkout from 40; stutter from 20 to 25, with a
    late frame at 22; a hang of 3 s from 45, in which no frame is drawn; and from 30 to 35 a still
    screen, and no GPU.
    CPU is the second of the minute, and memory 100 MB and 1 MB a second."""
    def at(kind, second, **fields):
        scene = "home" if second % 60 < 10 else "feed" if second % 60 < 40 else "checkout"
        return {"type": kind, "hostMono": second, "scene": scene, "app": "com.example.shop",
                **fields, **stamp(None)}

    yield {**life(0, "observed-running"), "foreground": True}
    for second in range(int(seconds)):
        now = second % 60
        hung, stutters = 45 <= now < 48, 20 <= now < 25
        if now in (0, 10, 40):
            yield at("mark", second, name=at("mark", second)["scene"])
        if now in (22, 45):
            yield at("hang" if hung else "frame", second, ms=3000 if hung else 120, jank=True,
                     quality="candidate", function="load_cart" if hung else "decode_image",
                     image="Shop", file="src/cart.c", line=7, **{"in": "libsqlite3.dylib"})
        for name, unit, window, value in (
                ("gpu.device", "percent", None, None if 30 <= now < 35 else 20),
                ("memory.footprint", "bytes", None, 100e6 + 1e6 * (second + 1)),
                ("cpu.usage", "percent", 1, now), ("hang.count", "count", 1, int(now == 45)),
                ("hang.worstMs", "ms", 1, 3000 * (now == 45)),
                ("frame.fps", "fps", 1, None if hung else 60 - 20 * stutters),
                ("frame.hitchMs", "ms/s", 1, None if hung else 250 * stutters)):
            idle = name == "frame.fps" and 30 <= now < 35
            reading = ({"value": None, "quality": "not-applicable", "reason": "idle"} if idle else
                       {"value": value, "quality": "candidate"})
            if value is not None:
                yield {**at("metric", second, metric=name, unit=unit, scope="process", **reading,
                            windowSeconds=window), "hostMono": second + 1}


def recent(name="x"):
    """Every kind of record that `everything` lacks."""
    return [*blamed(name), *spans(name), *budgets(name), trend(name), *running(name),
            {"type": "image", "image": name, "uuid": "U1", "symbols": False},
            {"type": "check", "step": "pairing", "ok": False, "detail": name}]


KINDS = {kind.__name__: kind for kind in (launch, explained, summary, comparison, rates, day,
                                          everything, profile, blamed, spans, budgets, trend,
                                          running, recent, layered, watched, lab)}

if __name__ == "__main__":
    made = KINDS[sys.argv[1]](*sys.argv[2:])
    for record in [made] if isinstance(made, dict) else made:
        print(json.dumps(record, separators=(",", ":")))
