/* kdt-stats: summarise launches and metrics, hold them to budgets, and compare builds. */
#include <unistd.h>

#include "common/base/out.h"
#include "common/cli/filter.h"
#include "extras/kdt-stats/trend/trend.h"

struct stats {
	struct judge judge;
	struct filter filter;
	bool damaged; /* told once: each such record is also a `rejected` one */
	/* What the input that is being read has had. */
	struct contents {
		bool is_baseline, results, events;
		bool windows, launches; /* in the open capture */
		bool unread;            /* launches that never came through kdt-phases */
		const char *reader;     /* of its samples */
	} input;
};

static void reject(struct stats *stats, const struct record *record, const char *reason)
{
	if (!stats->damaged)
		complain(STATUS_INPUT, "%s; all such values are left out; see kdt(5)", reason);
	stats->damaged = true;
	json_t *json = record_build(record);
	record_emit(stamp_from(json, record_rejected(NULL, reason, json)));
}

static bool is_wanted(const struct stats_options *options, const json_t *launch)
{
	return (options_select(options, field_text(launch, "app")) ||
	        options_select(options, field_text(launch, "process"))) &&
	       !(options->gates && (launch_is_bystander(launch) || launch_is_cut(launch)));
}

static void take_launch(void *context, const struct record *record)
{
	struct stats *stats = context;
	struct judge *judge = &stats->judge;
	struct stats_options *options = &judge->options;
	json_t *launch = record->json;
	bool baseline = stats->input.is_baseline;
	stats->input.launches = stats->input.results = true;
	if (!is_wanted(options, launch))
		return;
	if (field_text(launch, "until"))
		options_add_until(options, field_text(launch, "until"));
	const char *damaged = launch_damage(launch, &options->rules);
	if (damaged)
		reject(stats, record,
		       phrase("the `ms` of this launch's %s is no duration", damaged).text);
	struct run *run = groups_add_launch(&judge->groups, launch, baseline);
	groups_note_keys(&judge->groups, launch);
	if (run && (options->compares || options->trend))
		run->profile = profiles_add_launch(&judge->profiles, launch, baseline);
	else
		profiles_skip_launch(&judge->profiles, launch, baseline);
	if (!options->gates)
		return;
	struct metric_capture *capture =
		metrics_capture(&judge->metrics, launch, stats->filter.capture.record, baseline);
	metrics_note_launch(&judge->metrics, capture, launch);
	if (run)
		run->capture = capture;
}

static void take_stack(void *context, const struct record *record)
{
	struct stats *stats = context;
	bool counts = profiles_add_stack(&stats->judge.profiles, record, stats->input.is_baseline);
	/* For the report's flame graphs. Without the launches, it could not leave any out. */
	if (!counts || !stats->input.is_baseline || !stats->judge.options.pass)
		return;
	size_t size = record->size;
	while (record->text[--size] != '}')
		continue;
	out_write(record->text, size);
	bool of_launch = json_is_number(json_object_get(record->json, "startTicks"));
	out_printf("%s}\n", of_launch ? "" : ",\"baseline\":true");
}

static void take_metric(void *context, const struct record *record)
{
	struct stats *stats = context;
	const char *refusal =
		metrics_add(&stats->judge.metrics, record, stats->filter.capture.record,
	                    stats->input.is_baseline, NULL);
	if (refusal)
		reject(stats, record, refusal);
	stats->input.results = true;
}

static void take_any(void *context, const struct record *record)
{
	struct stats *stats = context;
	const json_t *capture = stats->filter.capture.record;
	metrics_note(&stats->judge.metrics, record, capture, stats->input.is_baseline);
	stats->input.results |= record->type == RECORD_EXTENT;
	stats->input.windows |= record->type == RECORD_WINDOW;
	if (record->type == RECORD_SAMPLE && record->source != SOURCE_UNKNOWN &&
	    source_info(record->source)->period > 0)
		stats->input.reader = source_reader(record->source);
	if (record->type == RECORD_TARGET)
		profiles_note_target(&stats->judge.profiles, record->json, capture);
}

static void take_event(void *stats, const struct event_line *line, struct owner *owner)
{
	(void)line;
	(void)owner;
	((struct stats *)stats)->input.events = true;
}

static void finish_capture(void *context)
{
	struct stats *stats = context;
	struct contents *input = &stats->input;
	const struct capture *capture = &stats->filter.capture;
	if (capture->presence.exits && stats->judge.options.gates)
		metrics_note_exits(metrics_capture(&stats->judge.metrics, NULL, capture->record,
		                                   input->is_baseline),
		                   (double)capture->presence.exits);
	input->unread |= input->windows && !input->launches;
	input->windows = input->launches = false;
}

static void read_input(struct stats *stats, int count, char *const paths[], bool baseline)
{
	const struct stats_options *options = &stats->judge.options;
	const char *name = baseline ? "the baseline" : "the input";
	struct contents *input = &stats->input;
	*input = (struct contents){ .is_baseline = baseline };
	stats->filter.passing = options->pass && !baseline ? PASS_ALL : PASS_TROUBLE;
	filter_run(&stats->filter, count, paths);
	if (input->unread && input->results && options->gates_launches) {
		complain(STATUS_INPUT,
		         "a capture in %s has windows and no launch; pipe it through kdt-phases "
		         "first",
		         name);
		stats->filter.outcome.damaged = true;
	}
	if (input->results || options->optional)
		return;
	if (input->events)
		complain(STATUS_INPUT,
		         "%s has kdebug records and no launch; pipe it through kdt-phases first, "
		         "or through kdt-frames for its frames",
		         name);
	else if (input->reader)
		complain(STATUS_DONE, "%s has samples and no metric; pipe it through %s first",
		         name, input->reader);
	else if (!stats->filter.outcome.broken) /* else the cause has been told */
		complain(STATUS_DONE,
		         "%s has no launch record; those come from kdt-phases, and metrics from "
		         "kdt-rate, kdt-gpu and kdt-frames",
		         name);
}

static void write_summary(struct judge *judge, struct group *group)
{
	static const char *const sides[] = {
		[SIDE_OLD] = "old", [SIDE_NEW] = "new", [SIDE_NONE] = NULL
	};
	const struct stats_options *options = &judge->options;
	json_auto_t *summary = json_pack("{ss}", "type", record_name(RECORD_SUMMARY));
	json_auto_t *warnings = warnings_of_groups(NULL, group);
	record_add(group_subject(summary, group), "{sn ss?}", "version", "side",
	           sides[group->id.side]);
	run_set_describe(&group->set, summary);
	/* A comparison or a trend tells them itself, and --best has no figures to warn of. */
	if (group->id.side == SIDE_NONE && !options->trend && !options->best)
		judge_warn(summary, warnings);
	budgets_hold_group(judge, group, summary);
	if (group->best) {
		json_object_set_new(group->best, "best", json_true());
		judge_write(judge, json_incref(group->best), NULL);
	}
	if (!options->best && (!options->trend || json_object_get(summary, "budget")))
		judge_write(judge, json_incref(summary), json_incref(warnings));
}

static void write_results(struct judge *judge)
{
	const struct stats_options *options = &judge->options;
	struct groups *groups = &judge->groups;
	list_foreach(const struct group, group, &groups->all) {
		const struct columns *table = &group->set.launches.usable;
		list_foreach(const struct column, column, table)
			if (column->values.count)
				json_object_set_new(judge->names, column->name, json_string("ms"));
	}
	gauges_describe(judge);
	groups_settle(groups, judge->metric_apps);
	json_auto_t *warnings = warnings_of_input(judge);
	if (groups->all.count + judge->metrics.captures.count)
		judge_warn(NULL, warnings);
	if (options->trend)
		trends_write(judge);
	list_foreach(struct group, group, &groups->all)
		if (group->has_launch && !(options->baseline && group->id.side == SIDE_OLD))
			write_summary(judge, group);
	list_foreach(struct group, group, &groups->all)
		if (group->has_launch)
			budgets_hold_group(judge, group, NULL);
	gauges_hold(judge);
	budgets_hold_nothing(judge);
	if (options->compares)
		comparisons_write(judge);
}

int main(int argc, char *argv[])
{
	struct stats stats = {
		.filter = { .context = &stats,
		            .on[RECORD_LAUNCH] = take_launch,
		            .on[RECORD_STACK] = take_stack,
		            .on[RECORD_METRIC] = take_metric,
		            .as_text[RECORD_METRIC] = true,
		            .on_any = take_any,
		            .finish = finish_capture,
		            .event = take_event },
	};
	struct judge *judge = &stats.judge;
	options_read(&judge->options, argc, argv);
	judge_open(judge);
	/* So that a report knows to wait for the verdict, and can open with it. */
	if (judge->options.pass && judge->options.gates)
		record_emit(json_pack("{ss}", "type", record_name(RECORD_GATE)));
	if (judge->options.baseline)
		read_input(&stats, 1, &judge->options.baseline, true);
	read_input(&stats, argc - optind, argv + optind, false);
	profiles_rest(&judge->profiles);
	judge->outcome = stats.filter.outcome;
	judge->outcome.damaged |= stats.damaged;
	write_results(judge);
	judge_finish(judge);
	return out_finish();
}
