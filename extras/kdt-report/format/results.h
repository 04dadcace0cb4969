/* The results of the whole input, collected once for the formats that are written at its end. */
#ifndef KDT_REPORT_RESULTS_H
#define KDT_REPORT_RESULTS_H

#include "extras/kdt-report/content/calls.h"
#include "extras/kdt-report/profile/profile.h"
#include "extras/kdt-report/stream/groups.h"

struct results {
	/* Arrays of records. `checks` has each comparison, trend and budget. */
	json_t *checks, *summaries, *images, *phone;
	json_t *image_names; /* a member for each of `images` */
	struct groups groups;
	struct spool launches; /* their lines */
	struct profile profile;
	struct spans spans;
	bool has_metrics;
	bool compares;       /* a check is a comparison or a trend */
	bool awaits_verdict; /* a `gate` record or --verdict has announced one */
};

void results_init(struct results *results);
void results_add(struct results *results, const struct record *result);

/* A new reference to the next launch. After the last comes the first again. */
json_t *results_next_launch(struct results *results);

/* A new array with a summary of each group of launches, in the order of the groups. */
json_t *results_own_summaries(struct results *results);

void results_free(struct results *results);

#endif
