"""Short pieces of activity: how processes start and end, and what is not a launch."""
from ..clock import MS, US
from . import events
from .actor import Actor
from .script import BACKGROUND_CPU, SCENE_CPU, Script

LIBSYSTEM_STEPS = [1, 2, 3, 4, 14, 5, 7, 8, 9, 10, 12, 13]
TRACE_STEP = 10


def start_libsystem(actor, before_trace_step=lambda: None):
    """Returns the time of the step that sets up libtrace."""
    actor.emit(events.LIBSYSTEM | events.START)
    for step in LIBSYSTEM_STEPS:
        actor.work(15 * US)
        if step == TRACE_STEP:
            before_trace_step()
            trace_step = actor.now
        actor.emit(events.LIBSYSTEM, step)
    actor.emit(events.LIBSYSTEM | events.END)
    return trace_step


def mark_dyld(actor, old_dyld):
    """From iOS 16 dyld hands over to its copy in the shared cache, which marks its start too."""
    first = actor.emit(events.DYLD_START)
    if not old_dyld:
        actor.work(400 * US)
        actor.emit(events.DYLD_START)
    return first


def load_small_program(actor, old_dyld):
    mark_dyld(actor, old_dyld)
    finish = actor.begin(events.DYLD_LAUNCH, 0x100004000)
    actor.work(900 * US)
    start_libsystem(actor)
    actor.work(300 * US)
    finish(0, 0, 4)


def spawn(script, table, process, cpu, now, old_dyld):
    """launchd starts xpcproxy, which makes the thread for the exec. Returns xpcproxy's actor."""
    proxy_thread = table.new_thread(process.pid)
    launchd = Actor(script, table.thread_of("launchd"), [cpu], now)
    launchd.emit(events.NEW_THREAD, proxy_thread.tid, process.pid, 0, process.unique_id)
    launchd.emit_name(events.NEW_THREAD_NAME, "launchd")
    proxy = Actor(script, proxy_thread, [cpu], launchd.now + 600 * US)
    execute(proxy, "xpcproxy")
    load_small_program(proxy, old_dyld)
    proxy.work(500 * US)
    proxy.emit(events.NEW_THREAD, process.threads[0].tid, process.pid, 1, process.unique_id)
    proxy.emit_name(events.NEW_THREAD_NAME, "xpcproxy")
    proxy.work(2 * MS)
    return proxy


def execute(actor, name):
    actor.emit(events.EXEC, actor.thread.pid, 0x1000004, 0x5117)
    actor.emit_name(events.EXEC_NAME, name)
    actor.work(100 * US)


def end_thread(actor, process, last_of=None):
    actor.emit(events.TERMINATE_PID, process.pid, process.unique_id)
    if last_of:
        actor.emit_name(events.PROCESS_EXIT, last_of)
    actor.leave()
    actor.emit(events.THREAD_TERMINATE, actor.thread.tid)


def commit(actor, ticks=200 * US):
    """Returns the time of its END."""
    actor.emit(events.COMMIT | events.START)
    actor.work(ticks)
    return actor.emit(events.COMMIT | events.END)


def daemon_start(kernel, process):
    script = Script("scene", process)
    proxy = spawn(script, kernel.table, process, SCENE_CPU, kernel.quiet_at("scene"), True)
    main = Actor(script, process.threads[0], [SCENE_CPU], proxy.now)
    execute(main, process.name)
    main.emit(events.THREAD_TERMINATE, proxy.thread.tid)
    load_small_program(main, True)
    main.leave()
    return script


def return_to_foreground(kernel, process):
    script = Script("scene", process)
    main = Actor(script, process.threads[0], [SCENE_CPU], kernel.quiet_at())
    for code in 312, 313:
        main.emit(events.uikit(code))
        main.work(2 * MS)
    commit(main)
    main.leave()
    return script


def exit(kernel, process):
    script, now = Script("scene"), kernel.quiet_at("scene")
    for thread in reversed(process.threads):
        actor = Actor(script, thread, [SCENE_CPU], now)
        end_thread(actor, process, process.name if thread == process.threads[0] else None)
        now = actor.now + US
    return script


def background(table, period, begin, end):
    """A phone is never quite idle: once in each period some daemon runs for a moment."""
    script = Script()
    threads = [table.thread_of(name) for name in ("logd", "wifid", "locationd")]
    for turn in range(begin // period, end // period + 1):
        script.start(turn * period, BACKGROUND_CPU, threads[turn % len(threads)])
        script.idle(turn * period + 50 * US, BACKGROUND_CPU)
    return script
