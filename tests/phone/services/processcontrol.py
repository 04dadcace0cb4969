"""Launching, finding and ending processes."""
from .. import archive, dtx
from .base import NUMBER, PREFIX, Refusal, Service, selector

DOMAIN = "com.apple.dt.deviceprocesscontrolservice"
KILL, TERM, STOP, CONT = 9, 15, 17, 19


def _refused(bundle_id, code, name, why, summary=None):
    cause = archive.error("FBSOpenApplicationErrorDomain", code,
                          "The operation couldn’t be completed.",
                          NSLocalizedFailureReason=why, BSErrorCodeDescription=name)
    denial = f'The request to open "{bundle_id}" failed.'
    service = archive.error(
        "FBSOpenApplicationServiceErrorDomain", 1, denial, NSUnderlyingError=cause,
        NSLocalizedFailureReason="The request was denied by service delegate (SBMainWorkspace).",
        BSErrorCodeDescription="RequestDenied")
    summary = summary or (f"{denial} : Failed to launch process with bundle identifier "
                          f"'{bundle_id}'.")
    return Refusal(DOMAIN, 2, f"Request to launch {bundle_id} failed.",
                   NSLocalizedFailureReason=summary, NSUnderlyingError=service)


class ProcessControl(Service):
    name = PREFIX + "processcontrol"
    version = 107

    def _launchable(self, bundle_id):
        app = self.device.apps.get(bundle_id)
        if not app or app.container:
            raise _refused(bundle_id, 4, "NotFound", "Application info provider "
                           f'(FBSApplicationLibrary) returned nil for "{bundle_id}"')
        if self.device.locked:
            raise _refused(bundle_id, 7, "Locked", f"Unable to launch {bundle_id} because the "
                           "device was not, or could not be, unlocked.",
                           "Device is currently locked. Please unlock the device and try again.")
        return app

    def _balk(self, app):
        """A launch that is refused for now ends no old process."""
        fault, old = self.device.next_refusal(), self.device.table.named(app.bundle_id)
        pid = old.pid if old else 399
        if fault == "busy":
            raise _refused(app.bundle_id, 6, "Busy", f'Application "{app.bundle_id}" is busy.',
                           "Device busy. Please try again.")
        if fault == "still-running":
            raise Refusal(
                DOMAIN, 2, f"Executable '{app.name}' is already running as process {pid}.",
                NSLocalizedFailureReason="killExisting requested, but found the existing PID.")
        if fault == "refuse":
            raise _refused(app.bundle_id, 1, "Unspecified", "The process failed to launch.")
        if fault == "undying":
            raise Refusal(DOMAIN, 16, f"Failed to terminate existing instance ({pid}) of bundle "
                                      f"ID '{app.bundle_id}'")

    def _hold(self, process):
        process.held = True
        if not process.app.debuggable:
            self.device.kill(process)
            raise Refusal(
                DOMAIN, 2, f"Permission to debug {process.app.bundle_id} was denied.",
                NSLocalizedFailureReason=f"Unable to acquire task port for PID: {process.pid}",
                NSLocalizedRecoverySuggestion="The app must be debuggable and signed with "
                                              "'get-task-allow'.")

    def _run(self, process):
        faults = self.device.run(process)["faults"]
        if "close" in faults:
            self.connection.hang_up()
        if "unplug" in faults:
            self.connection.later(0, self.device.unplug)

    @selector("launchSuspendedProcessWithDevicePath:bundleIdentifier:environment:arguments:"
              "options:", str, str, dict, list, dict)
    def launch(self, _path, bundle_id, _environment, _arguments, options):
        device, app = self.device, self._launchable(bundle_id)
        self._balk(app)
        running = device.table.named(bundle_id)
        if running and not options.get("KillExisting", True):
            device.bring_forward(running)
            return running.pid
        if running:
            device.kill(running)
        process = device.create(app)
        if options.get("StartSuspendedKey", True):
            self._hold(process)
        else:
            self._run(process)
        return process.pid

    @selector("processIdentifierForBundleIdentifier:", str)
    def find(self, bundle_id):
        process = bundle_id in self.device.apps and self.device.table.named(bundle_id)
        return process.pid if process else 0

    @selector("killPid:", NUMBER)
    def kill(self, pid):
        process = self.device.table.by_pid.get(pid)
        if process and process.app:
            self.device.kill(process)

    @selector("resumePid:", NUMBER)
    def resume(self, pid):
        process = self.device.table.by_pid.get(pid)
        if process and process.held:
            self._run(process)

    @selector("sendSignal:toPid:", NUMBER, NUMBER)
    def signal(self, number, pid):
        if number not in (KILL, TERM, STOP, CONT):
            raise Refusal(DOMAIN, 1, f"Unsupported signal {number}")
        if number in (KILL, TERM):
            self.kill(pid)
        elif pid not in self.device.table.by_pid:
            raise Refusal(DOMAIN, 1, f"Failed to send signal {number} to process {pid}: 3")

    # These are accepted, and logged like any call, but change nothing that can be measured here.
    @selector("startObservingPid:", NUMBER)
    def observe(self, _pid):
        pass

    @selector("stopObservingPid:", NUMBER)
    def stop_observing(self, _pid):
        pass

    @selector("requestDisableMemoryLimitsForPid:", dtx.Primitive)
    def lift_memory_limits(self, _pid):
        return True
