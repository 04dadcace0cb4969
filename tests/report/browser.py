"""Opens a file in headless Chromium, and prints as JSON what it did and what it shows.

Usage: browser.py FILE [STEP...]. The steps are taken with real input events, and after each the
first flame graph and the first watch are described; `steps` begins with the page as it loaded.
X is a share of the element's width.

    key NAME    type TEXT    click SELECTOR [TEXT]    scroll PIXELS
    point SELECTOR X    drag SELECTOR X X    touch SELECTOR X [X]
    screen WIDTH HEIGHT SCHEME    picture FILE.png
"""
import base64
import json
import os
import shutil
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

FLAGS = ["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync",
         "--disable-background-networking", "--disable-component-update",
         "--remote-debugging-pipe"]
OPEN_ALL = """document.querySelectorAll('details').forEach(d => d.open = true),
    new Promise(done => setTimeout(done, 0, true))"""
LOOK = """({
    title: document.title, text: document.body.innerText, scripts: document.scripts.length,
    width: document.documentElement.scrollWidth,
    background: getComputedStyle(document.body).backgroundColor.match(/\\d+/g).map(Number),
    labels: [...document.querySelectorAll('.plots figure')].map(figure => [
        ...figure.querySelectorAll('.change span:not(:empty), .version span:not(:empty)')].map(
        label => ({text: label.textContent, ...label.getBoundingClientRect().toJSON()}))),
    pinned: [...document.querySelectorAll('.pinned')].flatMap(table => (table.scrollLeft = 1e4,
        [...table.rows[1].cells].map(cell => ({
            text: cell.textContent, ...cell.getBoundingClientRect().toJSON()})))),
    marks: [...document.querySelectorAll('td i')].map(i => {
        const box = i.getBoundingClientRect(), all = i.parentNode.getBoundingClientRect();
        return {kind: i.className, row: i.closest('tr').cells[0].innerText,
                left: (box.left - all.left) / all.width, right: (box.right - all.left) / all.width}
    })})"""

FIGURES = """new Promise(requestAnimationFrame).then(() => {
    const flame = document.querySelector('.flame'), watch = document.querySelector('.watch');
    const all = (box, part) => [...box.querySelectorAll(part)];
    const text = (box, part) => box.querySelector(part)?.textContent;
    const box = element => element.getBoundingClientRect(), pane = flame?.querySelector('.window');
    const across = (part, whole) => [box(part).left, box(part).right].map(
        x => (x - box(whole).left) / box(whole).width);
    return {scrolled: scrollY, height: document.documentElement.scrollHeight,
        flame: pane && {found: text(flame, '.found'), status: text(flame, '.status'),
            statusInSight: box(flame.querySelector('.status')).bottom < innerHeight + 1,
            cells: all(flame, '.graph b').map(cell => ({
                name: cell.textContent, title: cell.title, kind: cell.className, top: box(cell).top,
                inSight: box(cell).top >= box(pane).top && box(cell).bottom <= box(pane).bottom,
                colour: getComputedStyle(cell).backgroundColor.match(/[\\d.]+/g).map(Number),
                width: box(cell).width / box(cell.parentNode).width}))},
        watch: watch && {status: text(watch, '.status'), axisTop: box(all(watch, '.axis')[0]).top,
            ticks: all(watch, '.axis i').map(tick => tick.textContent),
            tracks: all(watch, '.track:not(.axis)').map(track => ({
                name: text(track, '.what'), value: text(track, 'output'),
                folded: !!track.closest('.more'),
                labels: all(track, '.lane i').map(label => label.textContent),
                paths: Object.fromEntries(all(track, 'path').map(path => [
                    path.getAttribute('class'), across(path, path.parentNode)]))}))}};
})"""

PLACE = """((selector, text) => {
    const element = [...document.querySelectorAll(selector)].find(
        one => !text || one.textContent == text);
    element.scrollIntoViewIfNeeded();
    return element.getBoundingClientRect().toJSON();
})"""
KEY_CODES = {"Enter": 13, "Escape": 27, "Tab": 9}


def without_network():
    for command in (["unshare", "-n"], ["unshare", "-Urn"]):
        if shutil.which("unshare") and subprocess.run(
                command + ["true"], stderr=subprocess.DEVNULL, check=False).returncode == 0:
            return command
    return []


class Browser:
    """The DevTools protocol, on descriptors 3 and 4."""

    def __init__(self, profile):
        prefix = without_network()
        root = os.geteuid() == 0 or "-Urn" in prefix
        command = prefix + [shutil.which("chromium"), f"--user-data-dir={profile}"] + FLAGS
        self.process = subprocess.Popen(
            ["sh", "-c", 'exec "$@" 3<&0 4>&1 </dev/null >/dev/null 2>&1', "sh"] + command +
            ["--no-sandbox"] * root, stdin=subprocess.PIPE, stdout=subprocess.PIPE,
            start_new_session=True)
        self.events, self.session, self.unread = [], {}, b""
        target = self.call("Target.createTarget", url="about:blank")
        self.session = self.call("Target.attachToTarget", flatten=True, **target)

    def receive(self):
        while b"\0" not in self.unread:
            self.unread += self.process.stdout.read1() or sys.exit("Chromium has ended")
        text, self.unread = self.unread.split(b"\0", 1)
        message = json.loads(text)
        if "method" in message:
            self.events.append(message)
        return message

    def call(self, method, **params):
        request = {"id": 1, "method": method, "params": params, **self.session}
        self.process.stdin.write(json.dumps(request).encode() + b"\0")
        self.process.stdin.flush()
        while "id" not in (reply := self.receive()):
            pass
        return reply["result"]

    def seen(self, *methods):
        return [event["params"] for event in self.events if event["method"] in methods]

    def screen(self, width, height, scheme):
        self.call("Emulation.setDeviceMetricsOverride", width=int(width), height=int(height),
                  deviceScaleFactor=1, mobile=False)
        self.call("Emulation.setEmulatedMedia",
                  features=[{"name": "prefers-color-scheme", "value": scheme}])

    def look(self, width, scheme):
        self.screen(width, 800, scheme)
        self.evaluate(OPEN_ALL)
        return self.evaluate(LOOK)

    def evaluate(self, script):
        result = self.call("Runtime.evaluate", expression=script, returnByValue=True,
                           awaitPromise=True)["result"]
        return result["value"] if "value" in result else sys.exit(str(result))

    def places(self, selector, shares, text=""):
        box = self.evaluate(f"{PLACE}(...{json.dumps([selector, text])})")
        return [{"x": box["x"] + float(share) * box["width"], "y": box["y"] + box["height"] / 2}
                for share in shares]

    def mouse(self, *events):
        for kind, place in events:
            self.call("Input.dispatchMouseEvent", type=f"mouse{kind}", clickCount=1, **place,
                      button="left" if len(events) > 1 else "none")

    def step(self, line):
        verb, _, rest = line.partition(" ")
        first, _, text = rest.partition(" ")
        if verb == "key":
            for kind in "keyDown", "keyUp":
                self.call("Input.dispatchKeyEvent", type=kind, key=rest,
                          windowsVirtualKeyCode=KEY_CODES.get(rest, 0),
                          text="\r" * (rest == "Enter"))
        elif verb == "type":
            self.call("Input.insertText", text=rest)
        elif verb == "click":
            place, = self.places(first, [0.5], text)
            self.mouse(("Pressed", place), ("Released", place))
        elif verb == "point":
            self.mouse(("Moved", *self.places(first, [text])))
        elif verb == "drag":
            start, end = self.places(first, text.split())
            self.mouse(("Pressed", start), ("Moved", end), ("Released", end))
        elif verb == "touch":
            fingers = [{"id": i, **at} for i, at in enumerate(self.places(first, text.split()))]
            self.call("Input.dispatchTouchEvent", type="touchStart", touchPoints=fingers)
            self.call("Input.dispatchTouchEvent", type="touchEnd", touchPoints=[])
        elif verb == "scroll":
            self.evaluate(f"scrollTo(0, {int(rest)}), true")
        elif verb == "picture":
            Path(rest).write_bytes(base64.b64decode(self.call("Page.captureScreenshot")["data"]))
        else:
            {"screen": self.screen}[verb](*rest.split())
        return self.evaluate(FIGURES)


def visit(browser, url, steps):
    for domain in ("Network", "Log", "Runtime", "Page"):
        browser.call(f"{domain}.enable")
    browser.call("Page.setLifecycleEventsEnabled", enabled=True)
    loader = browser.call("Page.navigate", url=url)["loaderId"]
    while not any(event["name"] == "load" and event["loaderId"] == loader
                  for event in browser.seen("Page.lifecycleEvent")):
        browser.receive()
    browser.screen(1200, 800, "light")
    seen = [browser.evaluate(FIGURES), *map(browser.step, steps)]
    wide, narrow = browser.look(1200, "light"), browser.look(360, "dark")
    urls = [event["request"]["url"] for event in browser.seen("Network.requestWillBeSent")]
    return {"wide": wide, "narrow": narrow, "steps": seen,
            "requests": [other for other in urls if other not in (url, "data:,")],
            "errors": browser.seen("Log.entryAdded", "Runtime.consoleAPICalled",
                                   "Runtime.exceptionThrown")}


def main():
    signal.signal(signal.SIGALRM, lambda *_: sys.exit("Chromium did not answer"))
    signal.alarm(120)
    profile = tempfile.mkdtemp()
    browser = Browser(profile)
    try:
        print(json.dumps(visit(browser, Path(sys.argv[1]).resolve().as_uri(), sys.argv[2:])))
    finally:
        os.killpg(browser.process.pid, signal.SIGKILL)
        browser.process.wait()
        shutil.rmtree(profile, ignore_errors=True)


if __name__ == "__main__":
    main()
