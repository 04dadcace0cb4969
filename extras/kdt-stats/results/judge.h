/* All that the input held, for the writers of results. */
#ifndef KDT_STATS_JUDGE_H
#define KDT_STATS_JUDGE_H

#include "common/base/spool.h"
#include "common/engine/metrics.h"
#include "extras/kdt-stats/blame/profile.h"
#include "extras/kdt-stats/gate/ruling.h"
#include "extras/kdt-stats/groups.h"

struct judge {
	const struct stats_options *options;
	struct groups groups;
	struct metrics metrics;
	struct profiles profiles;
	struct outcome outcome;
	json_t *keys;         /* of --by: those that some record has, as keys */
	json_t *metric_apps;  /* of --app: those that a capture of metrics is about, as keys */
	json_t *names;        /* each that the input has, to its unit */
	json_t *experimental; /* those of --on that are, as keys */
	size_t *held;         /* for each budget, how many groups and captures were held to it */
	size_t repeats;       /* of metric records */
	bool told_names;
	struct map told;      /* a set: the sentences and next steps that stderr has had */
	struct spool written; /* records that wait for the number of verdicts */
	size_t verdicts;
};

void judge_open(struct judge *judge, const struct stats_options *options);

/* Writes the records that wait, and frees what the judge holds. */
void judge_finish(struct judge *judge);

/* Raises the exit status, and explains any verdict but a pass. `subject` is a result record. */
void judge_tell(struct judge *judge, const json_t *subject, const struct ruling *ruling);

/* Writes a result, which is stolen. Those from the first verdict on wait for judge_finish. */
void judge_write(struct judge *judge, json_t *record);

/* A basis with no runs yet. */
struct basis judge_basis(const struct judge *judge, const struct figure_name *name);

/* The first key of --by that no record has, or NULL. */
const char *judge_absent_key(const struct judge *judge);

void judge_warn(const json_t *subject, const json_t *warnings);

/* Notes which keys of --by the launch, or the stamp of a capture, has. */
void judge_note_keys(struct judge *judge, const json_t *origin);

/* Sets the name, stat, unit, better and experimental of a result, and returns it. */
json_t *judge_add_name(const struct judge *judge, json_t *result, const struct figure_name *name);

/* NULL if nothing was measured. */
const char *judge_unit(const struct judge *judge, const struct figure_name *name);
bool judge_in_ms(const struct judge *judge, const struct figure_name *name);

#endif
