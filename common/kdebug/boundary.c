#include "common/kdebug/boundary.h"

enum {
	MAX_EVENTS = 1024,
	PRUNE_EVERY = 128,
	MAX_CANDIDATES = 16, /* threads with the framework's events that may be the main one */
	KEPT_COMMITS = 48,   /* in case the start of the frame arrives out of order */
};

/* clang-format off */
const struct boundary_info boundary_info[BOUNDARY_COUNT] = {
	[BOUNDARY_EXEC] = { 0, SENT_BY_LOADER, "exec", .id = ID_STRING_EXEC },
	[BOUNDARY_DYLD] = { 1, SENT_BY_LOADER, "dyld start marker", .id = ID_DYLD_START },
	[BOUNDARY_LIBSYSTEM] = { 2, SENT_BY_LOADER, "libSystem step 10",
		.id = ID_LIBSYSTEM, .arg = 10 },
	[BOUNDARY_DYLD_END] = { 3, SENT_BY_LOADER, "dyld launch end",
		.id = ID_DYLD_LAUNCH | FUNC_END },
	[BOUNDARY_INIT] = { 4, SENT_BY_LAUNCH, "UIKit 90 (initialization begins)",
		.id = ID_UIKIT_MARKER, .arg = 0x32, .appkit_id = ID_APPKIT_INIT },
	[BOUNDARY_SCENE] = { 5, SENT_BY_LAUNCH, "UIKit 21 (scene creation begins)",
		.id = ID_UIKIT_SCENE, .appkit_id = ID_APPKIT_SCENE },
	[BOUNDARY_WILL_FINISH] = { 6, SENT_BY_LAUNCH, "UIKit 23 (willFinishLaunching begins)",
		.id = ID_UIKIT_WILL_FINISH, .appkit_id = ID_APPKIT_WILL_FINISH | FUNC_START },
	[BOUNDARY_WILL_FINISH_END] = { 7, SENT_BY_LAUNCH, "UIKit 24 (willFinishLaunching ends)",
		.id = ID_UIKIT_WILL_FINISH_END, .appkit_id = ID_APPKIT_WILL_FINISH | FUNC_END },
	[BOUNDARY_DID_FINISH] = { 8, SENT_BY_LAUNCH, "UIKit 25 (didFinishLaunching begins)",
		.id = ID_UIKIT_DID_FINISH, .appkit_id = ID_APPKIT_DID_FINISH | FUNC_START },
	[BOUNDARY_DID_FINISH_END] = { 9, SENT_BY_LAUNCH, "UIKit 26 (didFinishLaunching ends)",
		.id = ID_UIKIT_DID_FINISH_END, .appkit_id = ID_APPKIT_DID_FINISH | FUNC_END },
	[BOUNDARY_CONNECT] = { 10, SENT_BY_SCENE, "UIKit 300 (sceneWillConnect begins)",
		.id = ID_UIKIT_CONNECT },
	[BOUNDARY_CONNECT_END] = { 11, SENT_BY_SCENE, "UIKit 301 (sceneWillConnect ends)",
		.id = ID_UIKIT_CONNECT_END },
	[BOUNDARY_FOREGROUND] = { 12, SENT_BY_SCENE, "UIKit 312 (sceneWillEnterForeground begins)",
		.id = ID_UIKIT_FOREGROUND },
	[BOUNDARY_FOREGROUND_END] = { 13, SENT_BY_SCENE,
		"UIKit 313 (sceneWillEnterForeground ends)", .id = ID_UIKIT_FOREGROUND_END },
	[BOUNDARY_FRAME] = { 14, SENT_BY_SCENE, "UIKit 12 (initial frame begins)",
		.id = ID_UIKIT_FRAME },
	[BOUNDARY_COMMIT] = { 15, SENT_BY_RENDERER, "Core Animation commit end",
		.id = ID_COMMIT | FUNC_END },
};
/* clang-format on */

enum boundary boundary_of(const struct event *event)
{
	uint32_t class = id_class(event->id);
	if (class != CLASS_TRACE && class != CLASS_DYLD && class != CLASS_ARIADNE &&
	    class != id_class(ID_COMMIT))
		return BOUNDARY_NONE;
	/* Nobody has published the func of UIKit's events. */
	uint32_t id = id_subclass(event->id) == SUBCLASS_UIKIT ? id_event(event->id) : event->id;
	if (id == ID_STRING_EXEC && is_spawn_proxy(event))
		return BOUNDARY_NONE;
	for (enum boundary boundary = 0; boundary < BOUNDARY_COUNT; boundary++) {
		const struct boundary_info *info = &boundary_info[boundary];
		if (id == info->appkit_id ||
		    (id == info->id && (info->arg == 0 || info->arg == event->args[0])))
			return boundary;
	}
	return BOUNDARY_NONE;
}

const struct boundary_event *boundary_log_first(const struct boundary_log *log,
                                                enum boundary boundary)
{
	list_foreach(const struct boundary_event, seen, log)
		if (seen->boundary == boundary)
			return seen;
	return NULL;
}

/* The first commit that the thread ends from `from` up to `to`, or NULL. */
static const struct boundary_event *first_commit(const struct boundary_event *from,
                                                 const struct boundary_event *to, uint64_t tid)
{
	for (; from < to; from++)
		if (from->boundary == BOUNDARY_COMMIT && from->tid == tid)
			return from;
	return NULL;
}

/* An app commits, and returns to the foreground, for as long as it lives. */
static void prune(struct boundary_log *log)
{
	const struct boundary_event *frame = NULL;
	bool is_launch = false;
	size_t kept = 0;
	list_foreach(const struct boundary_event, seen, log)
		is_launch |= boundary_proves_launch(seen->boundary);
	for (size_t i = 0; i < log->count; i++) {
		struct boundary_event seen = log->items[i];
		bool is_commit = seen.boundary == BOUNDARY_COMMIT;
		bool is_return = !is_launch && boundary_info[seen.boundary].role == SENT_BY_SCENE;
		bool is_needless = (is_commit || is_return) && log->count - i > KEPT_COMMITS;
		if (is_commit && frame)
			is_needless = first_commit(frame, log->items + kept, seen.tid) != NULL;
		if (seen.boundary == BOUNDARY_FRAME && frame == NULL && is_launch)
			frame = &log->items[kept];
		if (!is_needless)
			log->items[kept++] = seen;
	}
	log->count = kept;
}

bool boundary_log_add(struct boundary_log *log, const struct boundary_event *seen)
{
	if (seen->framework != FRAMEWORK_NONE && seen->framework != log->framework) {
		if (log->framework == FRAMEWORK_UIKIT)
			return true;
		size_t kept = 0;
		list_foreach(const struct boundary_event, old, log)
			if (old->framework == FRAMEWORK_NONE)
				log->items[kept++] = *old;
		log->count = kept;
		log->framework = seen->framework;
	}
	if (log->count % PRUNE_EVERY == 0)
		prune(log);
	if (log->count == MAX_EVENTS)
		return false;
	size_t at = log->count;
	list_add(log, *seen);
	for (; at > 0 && log->items[at - 1].ticks > seen->ticks; at--)
		log->items[at] = log->items[at - 1];
	log->items[at] = *seen;
	return true;
}

uint64_t boundary_log_last_thread(const struct boundary_log *log, enum boundary boundary)
{
	for (size_t i = log->count; i-- > 0;)
		if (log->items[i].boundary == boundary)
			return log->items[i].tid;
	return 0;
}

bool boundary_log_started_on(const struct boundary_log *log, uint64_t tid)
{
	list_foreach(const struct boundary_event, seen, log)
		if (seen->tid == tid && boundary_is_loader(seen->boundary))
			return true;
	return false;
}

/* Of the threads with framework events, one that started the program wins, then the busiest. */
uint64_t boundary_log_main_thread(const struct boundary_log *log)
{
	uint64_t tids[MAX_CANDIDATES];
	size_t scores[MAX_CANDIDATES] = { 0 }, count = 0, best = 0;
	list_foreach(const struct boundary_event, seen, log) {
		size_t at = 0;
		while (at < count && tids[at] != seen->tid)
			at++;
		if (at == MAX_CANDIDATES || !boundary_is_framework(seen->boundary))
			continue;
		if (at == count)
			tids[count++] = seen->tid;
		scores[at]++;
	}
	for (size_t i = 0; i < count; i++) {
		scores[i] += boundary_log_started_on(log, tids[i]) ? MAX_EVENTS : 0;
		best = scores[i] > scores[best] ? i : best;
	}
	return count ? tids[best] : boundary_log_last_thread(log, BOUNDARY_EXEC);
}

const struct boundary_event *boundary_log_first_frame(const struct boundary_log *log)
{
	const struct boundary_event *frame = boundary_log_first(log, BOUNDARY_FRAME);
	if (frame == NULL)
		return NULL;
	return first_commit(frame, log->items + log->count, boundary_log_main_thread(log));
}

void boundary_log_free(struct boundary_log *log)
{
	free(log->items);
	*log = (struct boundary_log){ 0 };
}
