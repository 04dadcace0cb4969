/* All that the input held, and the writers of what it comes to. */
#ifndef KDT_STATS_JUDGE_H
#define KDT_STATS_JUDGE_H

#include "common/base/spool.h"
#include "common/engine/recording.h"
#include "extras/kdt-stats/blame/blame.h"
#include "extras/kdt-stats/ruling.h"

struct judge {
	struct stats_options options;
	struct groups groups;
	struct metrics metrics;
	struct profiles profiles;
	struct outcome outcome;
	json_t *metric_apps; /* of --app: those that a capture of metrics is about, as keys */
	json_t *names;       /* each that the input has, to its unit */
	size_t repeats;      /* of metric records */
	bool told_names;
	struct map told;      /* a set: the sentences and next steps that stderr has had */
	struct spool waiting; /* records that wait for the number of verdicts */
	size_t verdicts;
};

/* For a judge that has only its options. */
void judge_open(struct judge *judge);

/* Writes the records that wait, and frees what the judge holds. */
void judge_finish(struct judge *judge);

/* A basis with no runs yet. */
struct basis judge_basis(const struct judge *judge, const struct figure *figure);

/* A warning tells what was left out or looks odd. These two return a new array. A group may be
 * NULL. */
json_t *warnings_of_input(const struct judge *judge);
json_t *warnings_of_groups(const struct group *old, const struct group *new);
void warnings_add(json_t *warnings, const char *format, ...) PRINTF_LIKE(2, 3);

/* These two write to stderr. `subject` is a result record, or NULL. */
void judge_warn(const json_t *subject, const json_t *warnings);

/* Raises the exit status, and explains any verdict but a pass. */
void judge_tell(struct judge *judge, const json_t *subject, const struct ruling *ruling);

/* Writes a result. If it has `warnings`, those of the input are added. Both are stolen. */
void judge_write(struct judge *judge, json_t *record, json_t *warnings);

/* gauges.c: writes the `series` records, notes their names, and adds their runs to the groups. */
void gauges_describe(struct judge *judge);

/* After that, holds each capture to the budgets on metrics. */
void gauges_hold(struct judge *judge);

/* budgets.c: whether enough was measured for the statistic to stand for all of the time. */
bool budget_is_covered(const struct figure *figure, const struct metric_window *window);

/* NULL for none. A budget on crashes stands for the rule on deaths, and so holds every scene. */
const char *budget_scene(const struct judge *judge, const struct figure *budget);

/* Holds a window of the loaded track to the budget. */
void budget_hold_window(struct judge *judge, struct figure *budget,
                        const struct recording *recording, const struct metric_window *window,
                        const char *heat, json_t *subject);

/* Those on launches that belong in the summary; or, if that is NULL, the others. */
void budgets_hold_group(struct judge *judge, struct group *group, json_t *summary);

/* A budget to which nothing was held cannot pass. */
void budgets_hold_nothing(struct judge *judge);

/* comparison.c */
void comparisons_write(struct judge *judge);

#endif
