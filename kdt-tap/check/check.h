/* --check: each step from usbmuxd to the sources, with what was found or how to mend it. */
#ifndef KDT_TAP_CHECK_H
#define KDT_TAP_CHECK_H

#include "common/base/list.h"
#include "common/kdebug/loss.h"
#include "common/kdebug/thermal.h"
#include "kdt-tap/options.h"
#include "kdt-tap/watch.h"

/* A step that fails raises the exit status. */
void check_run(const struct options *options);

/* A name that tells whose phone or computer it is, and the word that stands for it. */
struct private_name {
	const char *name, *word;
};

/*
 * Replaces each UDID, each numeric address but loopback, and each of the names by a word, within
 * the capacity. A name counts only as a whole word, and may be NULL or "".
 */
void redact(char *to, size_t capacity, const char *text, const struct private_name *names,
            size_t count);

/* What a phone's trace is like. It begins as { 0 }, and ends with a free() of events.items. */
struct survey {
	struct continuity continuity;
	uint64_t scheduler_switches, sampled_switches, loss_markers, thermal_records;
	enum thermal_level thermal;
	/* Within the window. */
	uint64_t records, first_ticks, last_ticks;
	LIST(struct event) events; /* of UIKit and dyld, from all processes */
	bool overflowed;
};

struct watch_observer survey_observer(struct survey *survey);

/* A new array of findings: `step`, `detail` and figures. No process but `pid` shows in them. */
json_t *survey_findings(const struct survey *survey, struct watch *watch, int32_t pid,
                        double ns_per_tick);

#endif
