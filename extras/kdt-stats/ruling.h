/* A verdict with its reason, and the one list of what overrules a verdict on figures. No I/O. */
#ifndef KDT_STATS_RULING_H
#define KDT_STATS_RULING_H

#include "common/engine/metrics.h"
#include "common/schema/integrity.h"
#include "extras/kdt-stats/groups.h"

#define SUSPECT_ALPHA 0.15 /* too weak to convict, and too strong to pass */
#define HEAT_ADVICE "let the phone cool and measure again, or accept it with --allow thermal"

struct ruling {
	enum verdict verdict;
	enum verdict_reason reason;
	double runs_needed; /* on each side; NaN if more runs are no remedy */
	char message[512];
	struct phrase next; /* the next step, or "" */
	bool is_of_budget;
};

/* With no `next`, the step is the reason's own. */
struct ruling ruling_of(enum verdict verdict, enum verdict_reason reason, const char *next,
                        const char *format, ...) PRINTF_LIKE(4, 5);

#define ruling_pass(...) ruling_of(VERDICT_PASS, VERDICT_REASON_NONE, NULL, __VA_ARGS__)
#define ruling_fail(...) ruling_of(VERDICT_REGRESSION, VERDICT_REASON_NONE, NULL, __VA_ARGS__)
#define ruling_unsure(reason, ...) ruling_advise(reason, NULL, __VA_ARGS__)
#define ruling_advise(reason, next, ...) \
	ruling_of(VERDICT_INCONCLUSIVE, VERDICT_REASON_##reason, next, __VA_ARGS__)

/* Sets `verdict`, `reason`, `message` and `next`, and returns the object. */
json_t *ruling_add(json_t *object, const struct ruling *ruling);

/* What is known of the runs on one side. */
struct basis_side {
	struct run_counts values, launches;
	size_t exited, unmarked;             /* of the launches that failed; the others hung */
	const char *death;                   /* of the app in some capture, or NULL */
	bool unknown_exit;                   /* likewise */
	json_t *conditions[CONDITION_COUNT]; /* the values of each, as keys */
	const struct conditions *last_conditions;
	double seconds; /* of the runs of metrics */
	size_t timed;
};

/* What a verdict rests on besides its figures. A budget has only a new side. */
struct basis {
	const struct stats_options *options;
	const struct figure *figure;
	struct outcome outcome;
	const char *absent_key; /* of --by, that no record has; or NULL */
	struct basis_side sides[2];
	bool is_trend;           /* its conditions may change from point to point */
	bool is_of_one_point;    /* the new side of a trend */
	bool only_hot_runs;      /* are beyond the budget */
	enum verdict_reason cut; /* why the capture that a budget holds has not finished */
};

void basis_add(struct basis *basis, enum side side, const struct runs *runs, const struct run *run);

/* All its runs. `group` may be NULL. */
void basis_add_group(struct basis *basis, enum side side, struct group *group);

/* For a budget on its metrics. `heat` is its first thermal state, or NULL. */
void basis_add_capture(struct basis *basis, const struct metric_capture *capture, const char *heat);

/* Puts the ruling on the figures through the list, and frees the basis. */
struct ruling basis_rule(struct basis *basis, struct ruling given);

/* Fisher's p that the new side has no larger share of failed runs; NaN if a side has none. */
double failed_runs_p(struct run_counts old, struct run_counts new);

#endif
