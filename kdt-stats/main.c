/* kdt-stats: summarise and compare launches. */
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "common/field.h"
#include "common/filter.h"
#include "common/out.h"
#include "kdt-stats/results.h"

struct stats {
	struct groups groups;
	struct filter filter;
	bool in_baseline;
	bool has_launch, has_event; /* in the input that is being read */
	bool broken;
	bool told_damage; /* once is enough: each such launch is also a `rejected` record */
};

static void take_launch(struct stats *stats, json_t *launch)
{
	struct run run;
	char reason[96];
	const char *damaged = run_read(&run, launch, stats->groups.options->strict);
	if (damaged) {
		snprintf(reason, sizeof reason, "the `ms` of this launch's %s is no duration",
		         damaged);
		if (!stats->told_damage)
			complain(STATUS_INPUT, "%s; all such values are left out; see kdt(5)",
			         reason);
		stats->told_damage = true;
		record_emit(
			group_stamp(launch, record_rejected(NULL, reason, json_incref(launch))));
	}
	groups_add(&stats->groups, launch, &run, stats->in_baseline);
	stats->has_launch = true;
}

static void take_record(void *context, const struct record *record)
{
	struct stats *stats = context;
	if (strcmp(record->type, "launch") == 0)
		take_launch(stats, record->json);
	else if (strcmp(record->type, "end") == 0)
		stats->broken |= field_is(record->json, "reason", "error") ||
		                 field_is(record->json, "reason", "truncated");
}

/* Groups span captures: that is how two builds meet. */
static void keep_groups(void *context)
{
	(void)context;
}

static void take_event(void *filter, const struct event_line *line)
{
	struct stats *stats = ((struct filter *)filter)->context;
	stats->has_event = true;
	filter_event(filter, line);
}

static void read_launches(struct stats *stats, int count, char *const paths[], bool baseline)
{
	stats->in_baseline = baseline;
	stats->has_launch = stats->has_event = false;
	stats->filter.pass = stats->groups.options->pass && !baseline;
	input_run(&(struct input){ .sink = { &stats->filter, take_event, filter_record } }, count,
	          paths);
	if (stats->has_launch)
		return;
	if (stats->has_event)
		complain(STATUS_INPUT,
		         "%s has kdebug records and no launch; pipe it through kdt-phases first",
		         baseline ? "the baseline" : "the input");
	else
		complain(STATUS_DONE, "%s has no launch record; those come from kdt-phases",
		         baseline ? "the baseline" : "the input");
}

int main(int argc, char *argv[])
{
	struct options options;
	struct stats stats = {
		.groups = { .options = &options },
		.filter = { .context = &stats, .record = take_record, .finish = keep_groups },
	};
	options_read(&options, argc, argv);
	if (options.baseline)
		read_launches(&stats, 1, &options.baseline, true);
	read_launches(&stats, argc - optind, argv + optind, false);
	results_write(&stats.groups, stats.broken);
	capture_free(&stats.filter.capture);
	groups_free(&stats.groups);
	options_free(&options);
	return out_finish();
}
