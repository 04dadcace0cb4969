"""Simulated launch records, and kdt-stats run on them."""
import json
import subprocess

PHASES = ["systemInterface", "staticRuntime", "uikitInit", "sceneCreation",
          "willFinishLaunching", "didFinishLaunching", "sceneWillConnect",
          "sceneWillEnterForeground", "initialFrame"]


def launch(app, build, total, phases=(), **more):
    """A launch with that total, and those values for its first phases."""
    return {"type": "launch", "app": app, "labels": {"build": build},
            "total": {"quality": "candidate", "ms": total},
            "phases": {key: {"quality": "candidate", "ms": ms} for key, ms in zip(PHASES, phases)},
            **more}


def stats(launches, kind, *options):
    """The records of that type which kdt-stats gives when it compares build=old,new."""
    done = subprocess.run(["kdt-stats", "--compare", "build=old,new", *options],
                          input="".join(json.dumps(one) + "\n" for one in launches),
                          capture_output=True, text=True, check=False)
    assert done.returncode in (0, 1, 6), done.stderr
    return [one for one in map(json.loads, done.stdout.splitlines()) if one["type"] == kind]
