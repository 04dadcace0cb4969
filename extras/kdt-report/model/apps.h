/* The apps that each capture was asked to launch or follow, for reports that hold no others. */
#ifndef KDT_REPORT_APPS_H
#define KDT_REPORT_APPS_H

#include "common/base/map.h"
#include "common/schema/record.h"

/* { 0 } knows none. */
struct apps {
	struct map facts; /* a set of fingerprints: a capture, what is known, and its value */
};

/* Takes any record that has its `json`. `open` is the `capture` record in force, or NULL. */
void apps_note(struct apps *apps, const struct record *record, const json_t *open);

/* Whether its capture has apps, and it is a result about a process that is not known to be one. */
bool apps_exclude(struct apps *apps, const struct record *record, const json_t *open);

void apps_free(struct apps *apps);

#endif
