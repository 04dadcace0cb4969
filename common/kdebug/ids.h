/*
 * Every event id that kdt knows, with its name: xnu's or dyld's own where that is public. An event
 * id is a debugid less its two func bits, so a START is `ID_X | FUNC_START`. A comment gives the
 * arguments in order. The names of calls and signposts, and the text that events carry, follow.
 */
#ifndef KDT_IDS_H
#define KDT_IDS_H

#include "common/base/map.h"
#include "common/schema/event.h"

/* In order of value. */
/* clang-format off */
#define KDEBUG_IDS(X) \
	X(ID_INTERRUPT,             0x01050000, "INTERRUPT") \
	X(ID_TASK_SUSPEND_OLD,      0x01200000, "MACH_task_suspend") /* pid; before xnu 11215.61 */ \
	X(ID_TASK_RESUME_OLD,       0x01200004, "MACH_task_resume") \
	X(ID_TASK_SUSPEND,          0x01210000, "MACH_task_suspend") /* pid */ \
	X(ID_TASK_RESUME,           0x01210004, "MACH_task_resume") \
	X(ID_FAULT,                 0x01300008, "MACH_vmfault") /* -, address, result, kind */ \
	X(ID_SWITCH,                0x01400000, "MACH_SCHED") /* reason, incoming tid */ \
	X(ID_SWITCH_HANDOFF,        0x01400008, "MACH_STKHANDOFF") /* the same */ \
	X(ID_MADE_RUNNABLE,         0x01400018, "MACH_MKRUNNABLE") /* tid, priority, result */ \
	X(ID_DISPATCH,              0x01400080, "MACH_DISPATCH") /* outgoing tid, reason, state */ \
	X(ID_LOOKUP,                0x03010090, "VFS_LOOKUP") /* vnode id, then the path */ \
	X(ID_PROCESS_EXIT,          0x04010004, "BSD_PROC_EXIT") /* START: pid, wait status */ \
	X(ID_NEWTHREAD,             0x07000004, "TRACE_DATA_NEWTHREAD") /* tid, pid, for an exec */ \
	X(ID_EXEC,                  0x07000008, "TRACE_DATA_EXEC") /* pid */ \
	X(ID_THREAD_TERMINATE,      0x0700000c, "TRACE_DATA_THREAD_TERMINATE") /* tid */ \
	X(ID_THREAD_TERMINATE_PID,  0x07000010, "TRACE_DATA_THREAD_TERMINATE_PID") /* pid */ \
	X(ID_STRING_GLOBAL,         0x07010000, "TRACE_STRING_GLOBAL") /* debugid, id, text */ \
	X(ID_STRING_NEWTHREAD,      0x07010004, "TRACE_STRING_NEWTHREAD") \
	X(ID_STRING_EXEC,           0x07010008, "TRACE_STRING_EXEC") \
	X(ID_STRING_PROC_EXIT,      0x0701000c, "TRACE_STRING_PROC_EXIT") \
	X(ID_STRING_THREADNAME,     0x07010010, "TRACE_STRING_THREADNAME") \
	X(ID_STRING_THREADNAME_OLD, 0x07010014, "TRACE_STRING_THREADNAME_PREV") \
	X(ID_LOST_EVENTS,           0x07020008, "TRACE_LOST_EVENTS") \
	X(ID_WRITING_EVENTS,        0x0702000c, "TRACE_WRITING_EVENTS") \
	X(ID_RETROGRADE_EVENTS,     0x07020014, "TRACE_RETROGRADE_EVENTS") \
	X(ID_PAST_EVENTS,           0x07020018, "TRACE_PAST_EVENTS") \
	X(ID_BUSY_LOOP_WAIT,        0x1414000c, "CF_runloop_busy_wait") /* as ID_LOOP_WAIT */ \
	X(ID_IMAGE_MAP_A,           0x1f050000, "DYLD_uuid_map_a") /* UUID, UUID, address */ \
	X(ID_IMAGE_MAP_B,           0x1f050004, "DYLD_uuid_map_b") /* file id, path's string id */ \
	X(ID_IMAGE_UNMAP_A,         0x1f050014, "DYLD_uuid_unmap_a") \
	X(ID_IMAGE_UNMAP_B,         0x1f050018, "DYLD_uuid_unmap_b") \
	X(ID_SHARED_CACHE_A,        0x1f050028, "DYLD_uuid_shared_cache_a") \
	X(ID_SHARED_CACHE_B,        0x1f05002c, "DYLD_uuid_shared_cache_b") \
	X(ID_INITIALIZER,           0x1f070000, "DYLD_static_initializer") /* pair, image, code */ \
	X(ID_DYLD_LAUNCH,           0x1f070004, "DYLD_launch_executable") /* pair, executable */ \
	X(ID_DYLD_MAP_IMAGE,        0x1f070008, "DYLD_map_image") \
	X(ID_DYLD_FIXUPS,           0x1f07000c, "DYLD_apply_fixups") \
	X(ID_DYLD_SIGNATURE,        0x1f070010, "DYLD_attach_codesignature") \
	X(ID_DYLD_BUILD_CLOSURE,    0x1f070014, "DYLD_build_closure") \
	X(ID_DYLD_ADD_IMAGE,        0x1f070018, "DYLD_add_image_callback") \
	X(ID_LOAD_METHODS,          0x1f070020, "DYLD_objc_init") /* pair, image */ \
	X(ID_OBJC_MAP,              0x1f070024, "DYLD_objc_map") \
	X(ID_DYLD_START,            0x1f070034, "DYLD_bootstrap_start") \
	X(ID_DYLD_VALIDATE_CLOSURE, 0x1f070038, "DYLD_validate_closure") \
	X(ID_DLOPEN,                0x1f080000, "DYLD_dlopen") /* pair, path's string id */ \
	X(ID_DLOPEN_PREFLIGHT,      0x1f080004, "DYLD_dlopen_preflight") \
	X(ID_DLCLOSE,               0x1f080008, "DYLD_dlclose") \
	X(ID_DLSYM,                 0x1f08000c, "DYLD_dlsym") \
	X(ID_DLADDR,                0x1f080010, "DYLD_dladdr") \
	X(ID_LOOP_RUN,              0x21110004, "CF_runloop_run") /* depth */ \
	X(ID_LOOP_ITERATION,        0x21110008, "CF_runloop_iteration") /* depth, is main, mode */ \
	X(ID_LOOP_WAIT,             0x2111000c, "CF_runloop_wait") /* depth, port, timeout */ \
	X(ID_SAMPLE,                0x25000000, "PERF_Event") /* samplers, action, data, flags */ \
	X(ID_SAMPLE_THREAD,         0x25010004, "PERF_TI_DATA") /* pid, tid, queue, state */ \
	X(ID_CONTEXT_SWITCH,        0x25010014, "PERF_TI_CSWITCH") /* tid, pid; to iOS 18.3 */ \
	X(ID_KERNEL_STACK_DATA,     0x2502000c, "PERF_CS_KDATA") \
	X(ID_USER_STACK_DATA,       0x25020010, "PERF_CS_UDATA") /* four words */ \
	X(ID_KERNEL_STACK_HEADER,   0x25020014, "PERF_CS_KHDR") \
	X(ID_USER_STACK_HEADER,     0x25020018, "PERF_CS_UHDR") /* flags, n, async index, m */ \
	X(ID_TIMER_FIRED,           0x25030000, "PERF_TM_FIRE") /* timer, PET, period, action */ \
	X(ID_TIMER_HANDLER,         0x25030008, "PERF_TM_HNDLR") \
	X(ID_ROLE,                  0x262a0018, "IMP_task_role") /* START: pid, -, -, role */ \
	X(ID_THERMAL,               0x2b65000c, "thermal_state") /* the level, twice */ \
	X(ID_UIKIT_FRAME,           0x2b870030, "UIKit_initial_frame_begin") \
	X(ID_UIKIT_SCENE,           0x2b870054, "UIKit_scene_creation_begin") \
	X(ID_UIKIT_WILL_FINISH,     0x2b87005c, "UIKit_willFinishLaunching_begin") \
	X(ID_UIKIT_WILL_FINISH_END, 0x2b870060, "UIKit_willFinishLaunching_end") \
	X(ID_UIKIT_DID_FINISH,      0x2b870064, "UIKit_didFinishLaunching_begin") \
	X(ID_UIKIT_DID_FINISH_END,  0x2b870068, "UIKit_didFinishLaunching_end") \
	X(ID_UIKIT_MARKER,          0x2b870168, "UIKit_marker") /* the place */ \
	X(ID_UIKIT_CONNECT,         0x2b8704b0, "UIKit_sceneWillConnect_begin") \
	X(ID_UIKIT_CONNECT_END,     0x2b8704b4, "UIKit_sceneWillConnect_end") \
	X(ID_UIKIT_FOREGROUND,      0x2b8704e0, "UIKit_sceneWillEnterForeground_begin") \
	X(ID_UIKIT_FOREGROUND_END,  0x2b8704e4, "UIKit_sceneWillEnterForeground_end") \
	X(ID_APPKIT_INIT,           0x2bd80004, "AppKit_initialization_begin") \
	X(ID_APPKIT_WILL_FINISH,    0x2bd80028, "AppKit_willFinishLaunching") \
	X(ID_APPKIT_DID_FINISH,     0x2bd8002c, "AppKit_didFinishLaunching") \
	X(ID_APPKIT_SCENE,          0x2bd80030, "AppKit_scene_creation_begin") \
	X(ID_LIBSYSTEM,             0x2bdc0010, "libSystem_initializer") /* the step */ \
	X(ID_SWAP,                  0x31800318, "IOMFB_swap") \
	X(ID_SWAP_SURFACE,          0x31800320, "IOMFB_swap_surface") /* swap id, surface id */ \
	X(ID_SWAP_ON_GLASS,         0x31800344, "IOMFB_V2_SWAP_ON_GLASS") /* id, -, time, time */ \
	X(ID_COMMIT,                0x31ca0004, "CA_commit")

enum {
#define X(id, value, name) id = (value),
	KDEBUG_IDS(X)
#undef X
};
/* clang-format on */

enum {
	CLASS_TRACE = 0x07, /* always recorded */
	CLASS_DYLD = 0x1f,
	CLASS_PERF = 0x25, /* always recorded */
	CLASS_ARIADNE = 0x2b,
	CLASS_COPROCESSOR_A = 0x85,
	CLASS_COPROCESSOR_B = 0x86,
};

/* Each has its class in the high byte. */
enum {
	SUBCLASS_INTERRUPT = 0x0105,
	SUBCLASS_MACH_CALL = 0x010c, /* the code is the trap's number */
	SUBCLASS_FAULT = 0x0130,
	SUBCLASS_SCHEDULER = 0x0140,
	SUBCLASS_LOOKUP = 0x0301,
	SUBCLASS_DISK = 0x0302, /* the code is DISK_ bits */
	SUBCLASS_PROCESS = 0x0401,
	SUBCLASS_BSD_CALL = 0x040c, /* the code is the call's number */
	SUBCLASS_IMAGE = 0x1f05,
	SUBCLASS_DYLD = 0x1f07,
	SUBCLASS_DLOPEN = 0x1f08,
	SUBCLASS_SIGNPOST = 0x210a, /* the code is the app's own */
	SUBCLASS_RUN_LOOP = 0x2111,
	SUBCLASS_SAMPLE = 0x2500,
	SUBCLASS_SAMPLE_THREAD = 0x2501,
	SUBCLASS_SAMPLE_STACK = 0x2502,
	SUBCLASS_SAMPLE_TIMER = 0x2503,
	SUBCLASS_ROLE = 0x262a,
	SUBCLASS_THERMAL = 0x2b65,
	SUBCLASS_UIKIT = 0x2b87,
	SUBCLASS_APPKIT = 0x2bd8,
	SUBCLASS_DISPLAY = 0x3180,
	SUBCLASS_COMMIT = 0x31ca,
};

enum {
	DISK_DONE = 0x01,
	DISK_READ = 0x02,
	DISK_ASYNC = 0x04,
	DISK_METADATA = 0x08,
	DISK_PAGING = 0x10,
};

static inline uint32_t id_class(uint32_t debugid)
{
	return debugid >> 24;
}

static inline uint32_t id_subclass(uint32_t debugid)
{
	return debugid >> 16;
}

static inline uint32_t id_code(uint32_t debugid)
{
	return debugid >> 2 & 0x3fff;
}

/* 0, FUNC_START, FUNC_END or both. */
static inline uint32_t id_func(uint32_t debugid)
{
	return debugid & 3;
}

/* What the table lists: the debugid less its func. */
static inline uint32_t id_event(uint32_t debugid)
{
	return debugid & ~UINT32_C(3);
}

/* Of an event in the table, or of a call; else NULL. The func bits make no difference. */
const char *debugid_name(uint32_t debugid);

/* Such as "open" or "mach_msg"; NULL if the id is no call that is known. */
const char *syscall_name(uint32_t debugid);

enum {
	SYSCALL_TAKES_FD = 1,     /* it works on the descriptor in its first argument */
	SYSCALL_OPENS = 2,        /* its result is a descriptor for the path that it looked up */
	SYSCALL_CLOSES = 4,       /* that descriptor */
	SYSCALL_DUPS = 8,         /* its result is a copy of that descriptor */
	SYSCALL_WIDE_RESULT = 16, /* its result is no `int`, and may need both words */
};

/* Those bits for a BSD call; else 0. */
unsigned syscall_traits(uint32_t debugid);

#define SIGNPOST_NAME_CAPACITY (sizeof "signpost-16383-start")

/* Names a kdebug_signpost(): signpost-7, signpost-7-start or signpost-7-end. False for others. */
bool signpost_name(uint32_t debugid, char name[SIGNPOST_NAME_CAPACITY]);

/* A global string, or a path that the kernel looked up. The bytes need not be UTF-8. */
struct joined_text {
	uint64_t id; /* the string's, or the vnode's */
	size_t size;
	bool stopped_early;  /* the path went on after this, but a part of it was not found */
	char text[1048 + 1]; /* a path of 1,024 bytes in whole records, and a NUL */
};

/* Joins text that the kernel spreads over several records of a thread. { 0 } has seen nothing. */
struct joiner {
	struct map unfinished; /* by thread */
	struct joined_text *done;
};

/* Takes ID_STRING_GLOBAL or ID_LOOKUP. The text that it ends, valid until the next call; or NULL.
 */
const struct joined_text *joiner_event(struct joiner *joiner, const struct event *event);

/* Forgets unfinished text: call it at each gap, and at the end. */
void joiner_clear(struct joiner *joiner);

#endif
