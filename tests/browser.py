"""Drives headless Chromium by its DevTools protocol, over a pair of pipes."""

import contextlib
import json
import os
import select
import subprocess

import harness

KEY_CODES = {"Enter": 13, "Escape": 27, "Tab": 9, "Backspace": 8, "End": 35, "Home": 36,
             "ArrowLeft": 37, "ArrowUp": 38, "ArrowRight": 39, "ArrowDown": 40}
ALT = 1


class Browser:
    """One tab. An error in the page, or anything that it tries to load, fails the next call."""

    def __init__(self, commands, replies):
        self.commands, self.replies, self.unread = commands, replies, b""
        self.serial, self.session, self.loaded = 0, {}, set()
        target = self.call("Target.createTarget", url="about:blank")
        self.session = self.call("Target.attachToTarget", flatten=True, **target)
        for domain in ("Page", "Runtime", "Log"):
            self.call(f"{domain}.enable")
        self.call("Page.setLifecycleEventsEnabled", enabled=True)
        self.call("Emulation.setFocusEmulationEnabled", enabled=True)
        self.resize(1400, 900)

    def receive(self):
        while b"\0" not in self.unread:
            assert select.select([self.replies], [], [], harness.TIMEOUT_S)[0], "Chromium is silent"
            chunk = os.read(self.replies, 1 << 20)
            assert chunk, "Chromium has ended"
            self.unread += chunk
        text, self.unread = self.unread.split(b"\0", 1)
        message = json.loads(text)
        method = message.get("method")
        assert method != "Runtime.exceptionThrown", message
        assert method != "Log.entryAdded" or message["params"]["entry"]["level"] != "error", message
        if method == "Page.lifecycleEvent" and message["params"]["name"] == "load":
            self.loaded.add(message["params"]["loaderId"])
        return message

    def call(self, method, **params):
        self.serial += 1
        request = {"id": self.serial, "method": method, "params": params, **self.session}
        os.write(self.commands, json.dumps(request).encode() + b"\0")
        while (message := self.receive()).get("id") != self.serial:
            pass
        assert "result" in message, message
        return message["result"]

    def evaluate(self, expression):
        answer = self.call("Runtime.evaluate", expression=expression, returnByValue=True,
                           awaitPromise=True)
        assert "exceptionDetails" not in answer, answer
        return answer["result"].get("value")

    def settle(self):
        """Waits until a frame has been laid out and drawn."""
        self.evaluate("new Promise((done) => requestAnimationFrame(() => setTimeout(done)))")

    def open(self, path, fragment=""):
        """A URL that differs only in its fragment loads nothing, so each has a query of its own."""
        url = f"{path.as_uri()}?{self.serial}{fragment}"
        loader = self.call("Page.navigate", url=url)["loaderId"]
        while loader not in self.loaded:
            self.receive()
        self.settle()

    def resize(self, width, height):
        self.call("Emulation.setDeviceMetricsOverride", width=width, height=height,
                  deviceScaleFactor=1, mobile=False)

    def each(self, selector, expression="it.textContent"):
        return self.evaluate(
            f"[...document.querySelectorAll({json.dumps(selector)})].map((it) => {expression})")

    def text(self, selector):
        return self.each(selector, "it.innerText")[0]

    def middle(self, selector):
        area = self.each(selector, "it.getBoundingClientRect().toJSON()")[0]
        return area["x"] + area["width"] / 2, area["y"] + area["height"] / 2

    def hover(self, x, y):
        self.call("Input.dispatchMouseEvent", type="mouseMoved", x=x, y=y)

    def click(self, x, y, modifiers=0):
        for kind in ("mousePressed", "mouseReleased"):
            self.call("Input.dispatchMouseEvent", type=kind, x=x, y=y, button="left", clickCount=1,
                      modifiers=modifiers)

    def press(self, *keys):
        for key in keys:
            self.call("Input.dispatchKeyEvent", type="keyDown", key=key,
                      windowsVirtualKeyCode=KEY_CODES.get(key, 0),
                      text=key if len(key) == 1 else "\r" * (key == "Enter"))

    def download(self, folder, action):
        """The bytes of the file that `action` makes the page save. `folder` is made for it."""
        folder.mkdir()
        self.call("Page.setDownloadBehavior", behavior="allow", downloadPath=str(folder))
        action()
        harness.wait_for(lambda: [path.suffix for path in folder.iterdir()] == [".svg"], "the file")
        return next(folder.iterdir()).read_bytes()


@contextlib.contextmanager
def browser(folder):
    """It keeps its files in `folder`, and can resolve no host. It opens only the tests' own pages,
    so it does without the sandbox, which root and many containers cannot have."""
    flags = ["--remote-debugging-pipe", f"--user-data-dir={folder}", "--disable-gpu",
             "--disable-background-networking", "--host-resolver-rules=MAP * ~NOTFOUND",
             "--no-sandbox"]
    # It reads descriptor 3 and writes 4.
    with harness.started("sh", "-c", 'exec "$@" 3<&0 4>&1 </dev/null >/dev/null', "sh",
                         "chromium-headless-shell", *flags, stdin=subprocess.PIPE,
                         stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as process:
        yield Browser(process.stdin.fileno(), process.stdout.fileno())
