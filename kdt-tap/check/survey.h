/* What a phone's trace is like, in the points that only a phone can settle. No I/O. */
#ifndef KDT_TAP_SURVEY_H
#define KDT_TAP_SURVEY_H

#include <jansson.h>

#include "kdt-tap/watch.h"

struct survey;

/* Observes the watch from now on, and must outlive its last feed. */
struct survey *survey_new(struct watch *watch);
void survey_free(struct survey *survey);

/*
 * A new array of findings, each with `step`, `detail` and its own figures. `pid` is the launched
 * app's; no other process shows in them.
 */
json_t *survey_findings(const struct survey *survey, int32_t pid, double ns_per_tick);

#endif
