/* The phases, and the total after them, which launches, summaries and comparisons all have. */
#ifndef KDT_REPORT_PARTS_H
#define KDT_REPORT_PARTS_H

#include "common/engine/runs.h"
#include "common/schema/phase.h"

enum {
	PART_TOTAL = PHASE_COUNT,
	PART_COUNT,
};
const char *part_key(size_t part);

/* Its name under the `framework` of a launch, summary, comparison or trend. */
const char *part_name_in(const json_t *record, size_t part);
const json_t *part_of(const json_t *record, size_t part);

/* The name of the phase that a member of a record's `object` names, or NULL. */
const char *phase_name_in(const json_t *record, const json_t *object, const char *key);

/* The phases that every process has. */
bool part_is_dyld(size_t part);

/* True of a part that does not apply, unless all are asked for. */
bool part_is_hidden(const json_t *part, bool all);

/* Its quality and reason, unless it is a plain candidate: then NULL. */
const char *part_note(const json_t *part);

/* The same for a part of a launch, and whether loss may explain one that is missing. */
const char *launch_part_note(const json_t *launch, size_t index);

/* As the statistics have it. */
bool part_is_usable(const json_t *launch, size_t part);

/* How many of the required phases have no `ms`. */
int launch_lacks(const json_t *launch);

/*
 * Of a launch or a summary: whether the process is no app. It has no bundle id, and sent nothing
 * of UIKit's or AppKit's, although it did not fail and nothing is known to be lost.
 */
bool launch_is_of_tool(const json_t *record);

/* Whether it stands for a recording's run in which no launch was seen at all. */
bool launch_is_empty(const json_t *launch);

/* What launches must share to be summarised together: app, version, phone, labels, and cold. */
const char *launch_group(const json_t *launch);

#endif
