#include "common/kdebug/boundary_log.h"

#include "common/base/alloc.h"

enum {
	MAX_EVENTS = 1024,
	PRUNE_FROM = 128,
	MAX_RIVALS = 16,   /* threads with UIKit events that may be the main one */
	KEPT_COMMITS = 48, /* in case the start of the frame arrives out of order */
};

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
		            : old && (commit || (!launch && seen.boundary >= BOUNDARY_CONNECT)))
			continue;
		if (seen.boundary == BOUNDARY_FRAME && frame == NULL && launch)
			frame = &log->items[kept];
		log->items[kept++] = seen;
	}
	log->count = kept;
}

bool boundary_log_add(struct boundary_log *log, const struct boundary_event *seen)
{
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

/* Among threads with UIKit events, one that started the program wins, then the one with most. */
static size_t claim(const struct boundary_log *log, uint64_t tid)
{
	size_t events = 0;
	bool started = false;
	for (size_t i = 0; i < log->count; i++) {
		if (log->items[i].tid == tid) {
			events += boundary_is_uikit(log->items[i].boundary);
			started |= log->items[i].boundary < BOUNDARY_UIKIT;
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
		if (!boundary_is_uikit(seen->boundary) || known < rivals || rivals == MAX_RIVALS)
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
