"""The code that runs on the phone: the app's functions, and the system's around and beneath them.

An actor's stack holds the app's functions and a few steps of the system, such as "create_scene".
A step stands for a chain of frames, and a sample mostly lands in a tail of further ones. As in the
real profile of an iOS app, stacks are about 30 frames deep.
"""
import functools
import zlib

LIBSYSTEM = "libSystem.B.dylib"
SYSTEM_SHARE, STUB_SHARE = 0.86, 0.02  # Of the samples in one function.
STUB = "stub"  # The app's own jump to a library's function. It has no name and no frame.
PATHS = {
    "dyld": "/usr/lib/dyld", LIBSYSTEM: "/usr/lib/" + LIBSYSTEM,
    "objc": "/usr/lib/libobjc.A.dylib", "c++": "/usr/lib/libc++.1.dylib",
    "sqlite": "/usr/lib/libsqlite3.dylib", "swift": "/usr/lib/swift/libswiftCore.dylib",
    "dispatch": "/usr/lib/system/libdispatch.dylib",
    **{name: f"/usr/lib/system/libsystem_{name}.dylib"
       for name in ("kernel", "malloc", "platform", "pthread")},
    **{name: f"/System/Library/Frameworks/{name}.framework/{name}"
       for name in ("CoreFoundation", "Foundation", "QuartzCore", "ImageIO")},
    **{name: f"/System/Library/PrivateFrameworks/{name}.framework/{name}"
       for name in ("UIKitCore", "GraphicsServices", "FrontBoardServices")}}
LIBRARIES = {path: [] for path in PATHS.values()}  # The functions in each.


def _chain(*groups):
    """Each group is a library's short name and functions of it, outermost first."""
    for library, *names in groups:
        known = LIBRARIES[PATHS[library]]
        known += [name for name in names if name not in known]
    return tuple(name for _, *names in groups for name in names)


_CALLOUT = "dispatch", "_dispatch_block_invoke_direct", "_dispatch_client_callout"
_LOOP = _chain(("UIKitCore", "-[UIApplication _run]"), ("GraphicsServices", "GSEventRunModal"),
               ("CoreFoundation", "CFRunLoopRunSpecific", "__CFRunLoopRun"))
_FILE = "Foundation", "-[NSData initWithContentsOfFile:]", "_NSReadBytesFromFile"
_LOADER = "_ZN5dyld46Loader"
STEPS = {
    "start": _chain(("dyld", "start")),
    "prepare": _chain(("dyld", "_ZN5dyld47prepareERNS_4APIsE")),
    "map_image": _chain(("dyld", _LOADER + "14loadDependentsEv", _LOADER + "11mapSegmentsEv")),
    "apply_fixups": _chain(("dyld", _LOADER + "11applyFixupsEv")),
    "run_initializers": _chain(("dyld", _LOADER + "23runInitializersBottomUpEv",
                                _LOADER + "25findAndRunAllInitializersEv")),
    "dlopen": _chain(("dyld", "dlopen", "_ZN5dyld44APIs11dlopen_fromEPKciPv")),
    "libSystem_initializer": _chain((LIBSYSTEM, "libSystem_initializer")),
    "thread_start": _chain(("pthread", "start_wqthread", "_pthread_wqthread"),
                           ("dispatch", "_dispatch_worker_thread2", "_dispatch_root_queue_drain",
                            "_dispatch_client_callout", "_dispatch_call_block_and_release")),
    "serve": _chain(("dispatch", "_dispatch_mach_invoke", "_dispatch_mach_msg_invoke")),
    "dispatch_sync": _chain(("dispatch", "_dispatch_sync_f_slow", "_dispatch_client_callout")),
    "UIApplicationMain": _chain(("UIKitCore", "UIApplicationMain")),
    "uikit_init": _chain(("UIKitCore", "_UIApplicationMainPreparations",
                          "UIApplicationInstantiateSingleton", "-[UIApplication init]")),
    "run_loop": _LOOP,
    "create_scene": _LOOP + _chain(
        ("CoreFoundation", "__CFRunLoopDoSources0", "__CFRunLoopDoSource0"),
        ("FrontBoardServices", "-[FBSSerialQueue _performNextFromRunLoopSource]",
         "-[FBSSerialQueue _performNext]"), _CALLOUT,
        ("FrontBoardServices", "__33-[FBSWorkspace handleCreateScene:]_block_invoke_2",
         "-[FBSScene _didCreateWithTransitionContext:completion:]"),
        ("UIKitCore", "-[UIApplication workspace:didCreateScene:]",
         "-[UIScene scene:didUpdateWithDiff:]", "-[UIScene _emitSceneSettingsUpdateResponse:]",
         "-[_UISceneLifecycleSettingsDiffAction _performActionsForUIScene:]",
         "_UISceneSettingsDiffActionPerformChanges", "-[_UISceneLifecycleMultiplexer transition:]",
         "-[_UISceneLifecycleMultiplexer _performBlock:]", "-[UIApplication _activate]",
         "_UIScenePerformActionsWithLifecycleActionMask",
         "-[_UISceneLifecycleMultiplexer completeApplicationLaunch]",
         "-[UIApplication _runWithMainScene:transitionContext:completion:]",
         "-[UIApplication _callInitializationDelegates]",
         "-[UIApplication _handleDelegateCallbacksWithOptions:]")),
    "commit": _chain(("CoreFoundation", "__CFRunLoopDoObservers"),
                     ("QuartzCore", "_ZN2CA11Transaction6commitEv",
                      "_ZN2CA7Context18commit_transactionEPNS_11TransactionEd",
                      "_ZN2CA5Layer17display_if_neededEPNS_11TransactionE", "-[CALayer display]"),
                     ("UIKitCore", "-[UIView drawLayer:inContext:]")),
    "mach_msg_trap": _chain(("kernel", "mach_msg", "mach_msg_trap")),
    "__open": _chain(_FILE, ("kernel", "open", "__open")),
    "__read_nocancel": _chain(_FILE, ("kernel", "__read_nocancel")),
    "__semwait_signal": _chain(("Foundation", "+[NSThread sleepForTimeInterval:]"),
                               ("kernel", "__semwait_signal")),
    "__psynch_mutexwait": _chain(("pthread", "_pthread_mutex_firstfit_lock_slow"),
                                 ("kernel", "__psynch_mutexwait")),
    "__psynch_mutexdrop": _chain(("pthread", "_pthread_mutex_firstfit_unlock_slow"),
                                 ("kernel", "__psynch_mutexdrop"))}

_SEND, _COPY = _chain(("objc", "objc_msgSend")), _chain(("platform", "_platform_memmove"))
_MALLOC = _chain(("malloc", "_malloc_zone_calloc", "_nanov2_calloc"))
_LOOKUP = _chain(("objc", "_objc_msgSend_uncached", "lookUpImpOrForward", "search_method_list"))
_NEW = _chain(("objc", "_objc_rootAllocWithZone", "class_createInstance")) + _MALLOC
_STORE = _chain(("Foundation", "-[NSCache setObject:forKey:]", "NSMapTableInsert"))
_PARSE = _chain(("Foundation", "+[NSJSONSerialization JSONObjectWithData:options:error:]",
                 "-[_NSJSONReader parseData:options:]", "newJSONObject", "newJSONValue",
                 "newJSONString"))
_FORMAT = _chain(("Foundation", "+[NSString stringWithFormat:]"),
                 ("CoreFoundation", "_CFStringCreateWithFormat", "__CFStringAppendFormatCore"))
_QUERY = _chain(("sqlite", "sqlite3_step", "sqlite3VdbeExec"))
_DECODE = _chain(("ImageIO", "CGImageSourceCreateImageAtIndex", "_ZN13PNGReadPlugin6decodeEv"))
_SWIFT = [_chain(("swift", "swift_retain")), _chain(("swift", "swift_allocObject")) + _MALLOC,
          _chain(("swift", "$sSS6appendyySSF")) + _COPY]
_CXX = [_chain(("c++", "_ZNSt3__16__sortEPiS0_")), _chain(("c++", "_Znwm")) + _MALLOC, _COPY]
_LOADING = [_chain(("dyld", _LOADER + "13resolveSymbolEPKc"), ("platform", "_platform_strcmp"))]
_USUAL = [_SEND, _LOOKUP, _NEW, _FORMAT, _FORMAT + _COPY, _FORMAT + _LOOKUP, _FORMAT + _NEW]

# A compiler numbers closures and blocks in order, so each build may give them other numbers.
CATALOG_INDEX, CART_RESTORE = "$s4Shop7CatalogV5indexyyF", "-[CartStore restore]"
INDEX_CLOSURE, RESTORE_BLOCK = CATALOG_INDEX + "yyXEfU{}_", f"__20{CART_RESTORE}_block_invoke{{}}"
SORT_PRICES = "_ZN4shop10PriceTable4sortEv"
_NUMBERS = {INDEX_CLOSURE: ["", "0", "1"], RESTORE_BLOCK: ["", "_2", "_3"]}
OWN_FUNCTIONS = ["main", "app_init", "will_finish_launching", "did_finish_launching",
                 "load_catalog", "parse_json", "walk_tree", "open_database", "sync_database",
                 "prefetch", "scene_will_connect", "scene_will_enter_foreground", "layout_views",
                 CATALOG_INDEX, INDEX_CLOSURE, CART_RESTORE, RESTORE_BLOCK, SORT_PRICES]
FRAMEWORK_FUNCTIONS = {"Payments": ["warm_cache", "hash_key"], "ImageKit": ["decode_image"]}

_TAILS = {"warm_cache": [_STORE + _SEND, _STORE + _SEND, _STORE + _LOOKUP, _SEND, _STORE + _NEW],
          "parse_json": [_PARSE, _PARSE + _NEW, _PARSE + _COPY, _PARSE + _SEND],
          "decode_image": [_DECODE, _DECODE + _COPY], "open_database": [_QUERY, _QUERY + _MALLOC],
          "sync_database": [_QUERY, _QUERY + _COPY], INDEX_CLOSURE: _SWIFT, SORT_PRICES: _CXX,
          **dict.fromkeys(["prepare", "map_image", "apply_fixups", "dlopen"], _LOADING)}
SYSTEM_CALLS = {"mach_msg_trap", "__open", "__read_nocancel", "__semwait_signal",
                "__psynch_mutexwait", "__psynch_mutexdrop"}
# These have no frame, so only the link register names their caller.
LEAVES = {"hash_key", STUB, "objc_msgSend", "_platform_memmove", "_platform_strcmp", "swift_retain",
          *SYSTEM_CALLS}


def scramble(*parts):
    return zlib.crc32(repr(parts).encode())


def symbol(function, version):
    """The name that one build gives a function."""
    numbers = _NUMBERS.get(function)
    return function.format(numbers[sum(version.encode()) % len(numbers)]) if numbers else function


@functools.lru_cache(maxsize=4096)
def frames(stack):
    """An actor's stack, with each step of the system spelled out."""
    return tuple(name for step in stack for name in STEPS.get(step, [step]))


def tail(stack, random):
    """What a timer's sample finds beneath an actor's stack."""
    function, draw = stack[-1], random.random()
    if function in LEAVES or function == "walk_tree" or draw > SYSTEM_SHARE + STUB_SHARE:
        return ()
    if draw > SYSTEM_SHARE:
        return () if function in STEPS else (STUB,)
    return random.choice(_TAILS.get(function, _USUAL))


def deep_calls(stack, random, functions):
    """The big app's numbered functions, which make the stack 30 to 90 deep. Each has 8 callees."""
    if stack[-1] in LEAVES:
        return ()
    number, calls = scramble(stack[-1]), []
    for _ in range(random.randrange(30, 85) - len(frames(stack))):
        number = (number * 2654435761 + random.getrandbits(3) * 40503 + 1) % 4294967291 % functions
        calls.append(number)
    return tuple(calls)


def numbered_symbol(number):
    """150 characters of Swift, Objective-C or C++."""
    kind, method = f"Feature{number // 50:05}".ljust(60, "x"), f"update{number:06}"
    if number % 4 == 0:
        return f"-[{kind} {method.ljust(86, 'y')}]"
    if number % 4 == 1:
        return f"_ZN4shop60{kind}76{method.ljust(76, 'y')}Ev"
    return f"$s4Shop60{kind}V75{method.ljust(75, 'y')}yyF"
