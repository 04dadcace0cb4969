/* The results of the whole input, collected once for the formats that are written at its end. */
#ifndef KDT_REPORT_RESULTS_H
#define KDT_REPORT_RESULTS_H

#include "common/engine/fingerprint.h"
#include "common/engine/runs.h"
#include "extras/kdt-report/content/content.h"
#include "extras/kdt-report/model/profile.h"

/* Launches that are summarised together; see launch_group. */
struct launch_set {
	struct run_set runs;
	json_t *typical; /* after results_settle: the run that is nearest their median */
	double distance; /* of its total from that */
};

struct results {
	/* Arrays of records. `checks` has each comparison, trend and budget. */
	json_t *checks, *summaries, *images, *listed; /* the last: check, app and device */
	json_t *image_names;                          /* a member for each of `images` */
	struct launch_set *sets;
	size_t set_count, set_capacity;
	struct intern set_names;
	json_t *own_summaries; /* after results_settle: one for each set */
	struct spool launches; /* their lines */
	struct profile profile;
	struct spans spans;
	struct inventory inventory;
	size_t hidden; /* launches and hangs of other apps, which are left out */
	bool hides_stacks;
	const char *doubt; /* at the end: why the verdicts may not be the whole; or NULL */
	bool described;    /* at the end: the report says what the input is */
	bool in_series;    /* a launch is one of a series, which is shown as a whole */
	bool has_metrics;
	bool compares;       /* a check is a comparison or a trend */
	bool awaits_verdict; /* a `gate` record or --verdict has announced one */
};

void results_init(struct results *results);
void results_add(struct results *results, const struct record *result);

/* A new reference to the next launch. After the last comes the first again. */
json_t *results_next_launch(struct results *results);

/* For the end of the input. */
void results_settle(struct results *results);

/* Those of kdt-stats, if it has judged or summarised the launches; else our own. */
const json_t *results_summaries(const struct results *results);

void results_free(struct results *results);

#endif
