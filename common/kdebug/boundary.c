#include "common/kdebug/boundary.h"

#include <string.h>

#include "common/base/alloc.h"
#include "common/kdebug/ids.h"

enum {
	LIBSYSTEM_TRACE_STEP = 10,
	UIKIT_INIT_PLACE = 0x32,
	MAX_EVENTS = 1024,
	PRUNE_FROM = 128,
	MAX_RIVALS = 16,   /* threads with the framework's events that may be the main one */
	KEPT_COMMITS = 48, /* in case the start of the frame arrives out of order */
};

const char *const boundary_names[BOUNDARY_COUNT] = {
	[BOUNDARY_EXEC] = "exec",
	[BOUNDARY_DYLD] = "dyld start marker",
	[BOUNDARY_LIBSYSTEM] = "libSystem step 10",
	[BOUNDARY_DYLD_END] = "dyld launch end",
	[BOUNDARY_INIT] = "UIKit 90 (initialization begins)",
	[BOUNDARY_SCENE] = "UIKit 21 (scene creation begins)",
	[BOUNDARY_WILL_FINISH] = "UIKit 23 (willFinishLaunching begins)",
	[BOUNDARY_WILL_FINISH_END] = "UIKit 24 (willFinishLaunching ends)",
	[BOUNDARY_DID_FINISH] = "UIKit 25 (didFinishLaunching begins)",
	[BOUNDARY_DID_FINISH_END] = "UIKit 26 (didFinishLaunching ends)",
	[BOUNDARY_CONNECT] = "UIKit 300 (sceneWillConnect begins)",
	[BOUNDARY_CONNECT_END] = "UIKit 301 (sceneWillConnect ends)",
	[BOUNDARY_FOREGROUND] = "UIKit 312 (sceneWillEnterForeground begins)",
	[BOUNDARY_FOREGROUND_END] = "UIKit 313 (sceneWillEnterForeground ends)",
	[BOUNDARY_FRAME] = "UIKit 12 (initial frame begins)",
	[BOUNDARY_COMMIT] = "Core Animation commit end",
};

const struct boundary_info boundary_info[BOUNDARY_COUNT] = {
	[BOUNDARY_EXEC] = { 0, SENT_BY_LOADER, PHASE_COUNT },
	[BOUNDARY_DYLD] = { 1, SENT_BY_LOADER, PHASE_COUNT },
	[BOUNDARY_LIBSYSTEM] = { 2, SENT_BY_LOADER, PHASE_COUNT },
	[BOUNDARY_DYLD_END] = { 3, SENT_BY_LOADER, PHASE_COUNT },
	[BOUNDARY_INIT] = { 4, SENT_BY_LAUNCH, PHASE_COUNT },
	[BOUNDARY_SCENE] = { 5, SENT_BY_LAUNCH, PHASE_COUNT },
	[BOUNDARY_WILL_FINISH] = { 6, SENT_BY_LAUNCH, PHASE_WILL_FINISH },
	[BOUNDARY_WILL_FINISH_END] = { 7, SENT_BY_LAUNCH, PHASE_WILL_FINISH },
	[BOUNDARY_DID_FINISH] = { 8, SENT_BY_LAUNCH, PHASE_DID_FINISH },
	[BOUNDARY_DID_FINISH_END] = { 9, SENT_BY_LAUNCH, PHASE_DID_FINISH },
	[BOUNDARY_CONNECT] = { 10, SENT_BY_SCENE, PHASE_SCENE_CONNECT },
	[BOUNDARY_CONNECT_END] = { 11, SENT_BY_SCENE, PHASE_SCENE_CONNECT },
	[BOUNDARY_FOREGROUND] = { 12, SENT_BY_SCENE, PHASE_SCENE_FOREGROUND },
	[BOUNDARY_FOREGROUND_END] = { 13, SENT_BY_SCENE, PHASE_SCENE_FOREGROUND },
	[BOUNDARY_FRAME] = { 14, SENT_BY_SCENE, PHASE_COUNT },
	[BOUNDARY_COMMIT] = { 15, SENT_BY_RENDERER, PHASE_COUNT },
};

#define EXACT UINT32_MAX
#define ANY_FUNC (~UINT32_C(3)) /* nobody has published the func of UIKit's events */

static const struct boundary_code codes[] = {
	{ ID_STRING_EXEC, EXACT, 0, FRAMEWORK_NONE, BOUNDARY_EXEC },
	{ ID_DYLD_START, EXACT, 0, FRAMEWORK_NONE, BOUNDARY_DYLD },
	{ ID_LIBSYSTEM, EXACT, LIBSYSTEM_TRACE_STEP, FRAMEWORK_NONE, BOUNDARY_LIBSYSTEM },
	{ ID_DYLD_LAUNCH | FUNC_END, EXACT, 0, FRAMEWORK_NONE, BOUNDARY_DYLD_END },
	{ ID_COMMIT | FUNC_END, EXACT, 0, FRAMEWORK_NONE, BOUNDARY_COMMIT },

	{ ID_UIKIT_MARKER, ANY_FUNC, UIKIT_INIT_PLACE, FRAMEWORK_UIKIT, BOUNDARY_INIT },
	{ ID_UIKIT_SCENE, ANY_FUNC, 0, FRAMEWORK_UIKIT, BOUNDARY_SCENE },
	{ ID_UIKIT_WILL_FINISH, ANY_FUNC, 0, FRAMEWORK_UIKIT, BOUNDARY_WILL_FINISH },
	{ ID_UIKIT_WILL_FINISH_END, ANY_FUNC, 0, FRAMEWORK_UIKIT, BOUNDARY_WILL_FINISH_END },
	{ ID_UIKIT_DID_FINISH, ANY_FUNC, 0, FRAMEWORK_UIKIT, BOUNDARY_DID_FINISH },
	{ ID_UIKIT_DID_FINISH_END, ANY_FUNC, 0, FRAMEWORK_UIKIT, BOUNDARY_DID_FINISH_END },
	{ ID_UIKIT_CONNECT, ANY_FUNC, 0, FRAMEWORK_UIKIT, BOUNDARY_CONNECT },
	{ ID_UIKIT_CONNECT_END, ANY_FUNC, 0, FRAMEWORK_UIKIT, BOUNDARY_CONNECT_END },
	{ ID_UIKIT_FOREGROUND, ANY_FUNC, 0, FRAMEWORK_UIKIT, BOUNDARY_FOREGROUND },
	{ ID_UIKIT_FOREGROUND_END, ANY_FUNC, 0, FRAMEWORK_UIKIT, BOUNDARY_FOREGROUND_END },
	{ ID_UIKIT_FRAME, ANY_FUNC, 0, FRAMEWORK_UIKIT, BOUNDARY_FRAME },

	{ ID_APPKIT_INIT, EXACT, 0, FRAMEWORK_APPKIT, BOUNDARY_INIT },
	{ ID_APPKIT_SCENE, EXACT, 0, FRAMEWORK_APPKIT, BOUNDARY_SCENE },
	{ ID_APPKIT_WILL_FINISH | FUNC_START, EXACT, 0, FRAMEWORK_APPKIT, BOUNDARY_WILL_FINISH },
	{ ID_APPKIT_WILL_FINISH | FUNC_END, EXACT, 0, FRAMEWORK_APPKIT, BOUNDARY_WILL_FINISH_END },
	{ ID_APPKIT_DID_FINISH | FUNC_START, EXACT, 0, FRAMEWORK_APPKIT, BOUNDARY_DID_FINISH },
	{ ID_APPKIT_DID_FINISH | FUNC_END, EXACT, 0, FRAMEWORK_APPKIT, BOUNDARY_DID_FINISH_END },
	{ ID_APPKIT_DID_FINISH | FUNC_END, EXACT, 0, FRAMEWORK_APPKIT, BOUNDARY_FRAME },
};

bool is_spawn_proxy(const struct event *event)
{
	char name[EVENT_NAME_CAPACITY];
	event_name(event, name);
	return strcmp(name, SPAWN_PROXY) == 0;
}

const struct boundary_code *boundary_next(const struct event *event,
                                          const struct boundary_code *previous)
{
	uint32_t class = id_class(event->id);
	if (class != CLASS_TRACE && class != CLASS_DYLD && class != CLASS_ARIADNE &&
	    class != id_class(ID_COMMIT))
		return NULL;
	for (const struct boundary_code *code = previous ? previous + 1 : codes;
	     code < codes + sizeof codes / sizeof *codes; code++)
		if ((event->id & code->mask) == code->id &&
		    (code->arg == 0 || code->arg == event->args[0]))
			return code->boundary == BOUNDARY_EXEC && is_spawn_proxy(event) ? NULL
			                                                                : code;
	return NULL;
}

const struct boundary_event *boundary_log_first(const struct boundary_log *log,
                                                enum boundary boundary)
{
	for (size_t i = 0; i < log->count; i++)
		if (log->items[i].boundary == boundary)
			return &log->items[i];
	return NULL;
}

static bool proves_launch(const struct boundary_log *log)
{
	for (size_t i = 0; i < log->count; i++)
		if (boundary_proves_launch(log->items[i].boundary))
			return true;
	return false;
}

static bool commit_on(const struct boundary_event *from, const struct boundary_event *to,
                      uint64_t tid)
{
	for (; from < to; from++)
		if (from->boundary == BOUNDARY_COMMIT && from->tid == tid)
			return true;
	return false;
}

/* An app commits, and returns to the foreground, for as long as it lives. */
static void prune(struct boundary_log *log)
{
	bool launch = proves_launch(log);
	const struct boundary_event *frame = NULL;
	size_t kept = 0;
	for (size_t i = 0; i < log->count; i++) {
		struct boundary_event seen = log->items[i];
		bool old = log->count - i > KEPT_COMMITS, commit = seen.boundary == BOUNDARY_COMMIT;
		if (commit && frame
		            ? commit_on(frame, log->items + kept, seen.tid)
		            : old && (commit || (!launch && boundary_info[seen.boundary].role ==
		                                                    SENT_BY_SCENE)))
			continue;
		if (seen.boundary == BOUNDARY_FRAME && frame == NULL && launch)
			frame = &log->items[kept];
		log->items[kept++] = seen;
	}
	log->count = kept;
}

static void forget_framework(struct boundary_log *log)
{
	size_t kept = 0;
	for (size_t i = 0; i < log->count; i++)
		if (log->items[i].framework == FRAMEWORK_NONE)
			log->items[kept++] = log->items[i];
	log->count = kept;
}

bool boundary_log_add(struct boundary_log *log, const struct boundary_event *seen)
{
	if (seen->framework != FRAMEWORK_NONE && seen->framework != log->framework) {
		if (log->framework == FRAMEWORK_UIKIT)
			return true;
		forget_framework(log);
		log->framework = seen->framework;
	}
	if (log->count >= PRUNE_FROM && log->count % PRUNE_FROM == 0)
		prune(log);
	if (log->count == MAX_EVENTS)
		return false;
	log->items = xgrow(log->items, &log->capacity, log->count + 1, sizeof *seen);
	size_t at = log->count++;
	for (; at > 0 && log->items[at - 1].ticks > seen->ticks; at--)
		log->items[at] = log->items[at - 1];
	log->items[at] = *seen;
	return true;
}

/* Among threads with the framework's events, one that started the program wins, then the one with
 * most. */
static size_t claim(const struct boundary_log *log, uint64_t tid)
{
	size_t events = 0;
	bool started = false;
	for (size_t i = 0; i < log->count; i++) {
		if (log->items[i].tid == tid) {
			events += boundary_is_framework(log->items[i].boundary);
			started |= boundary_is_loader(log->items[i].boundary);
		}
	}
	return events + (started ? MAX_EVENTS : 0);
}

uint64_t boundary_log_main_thread(const struct boundary_log *log)
{
	uint64_t tid = 0, judged[MAX_RIVALS];
	size_t best = 0, rivals = 0;
	for (size_t i = 0; i < log->count; i++) {
		const struct boundary_event *seen = &log->items[i];
		if (seen->boundary == BOUNDARY_EXEC && best == 0)
			tid = seen->tid;
		size_t known = 0;
		while (known < rivals && judged[known] != seen->tid)
			known++;
		if (!boundary_is_framework(seen->boundary) || known < rivals ||
		    rivals == MAX_RIVALS)
			continue;
		judged[rivals++] = seen->tid;
		size_t strength = claim(log, seen->tid);
		if (strength > best) {
			best = strength;
			tid = seen->tid;
		}
	}
	return tid;
}

const struct boundary_event *boundary_log_first_frame(const struct boundary_log *log)
{
	const struct boundary_event *seen = boundary_log_first(log, BOUNDARY_FRAME);
	uint64_t tid = seen ? boundary_log_main_thread(log) : 0;
	for (; seen && seen < log->items + log->count; seen++)
		if (seen->boundary == BOUNDARY_COMMIT && seen->tid == tid)
			return seen;
	return NULL;
}

void boundary_log_free(struct boundary_log *log)
{
	free(log->items);
	*log = (struct boundary_log){ 0 };
}
