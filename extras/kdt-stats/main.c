/* kdt-stats: summarise launches and metrics, hold them to budgets, and compare builds. */
#include <math.h>
#include <stdio.h>
#include <unistd.h>

#include "common/base/out.h"
#include "common/engine/launches.h"
#include "common/ndjson/field.h"
#include "extras/kdt-stats/results/results.h"

/* What the input that is being read has had. */
struct contents {
	bool results, events;
	bool unread;        /* launches that never came through kdt-phases */
	const char *reader; /* of its samples */
};

/* What the capture that is being read has had. */
struct capture_contents {
	bool windows, launches;
};

struct stats {
	struct stats_options options;
	struct judge judge;
	struct filter filter;
	struct contents contents;
	struct capture_contents capture;
	bool in_baseline;
	bool damaged; /* told once: each such record is also a `rejected` one */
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
	stats->capture.launches = true;
	stats->contents.results = true;
	if (!is_wanted(judge->options, record->json))
		return;
	if (field_text(record->json, "until"))
		options_add_until(&stats->options, field_text(record->json, "until"));
	const char *damaged = launch_damage(record->json, &judge->options->rules);
	if (damaged) {
		char reason[96];
		snprintf(reason, sizeof reason, "the `ms` of this launch's %s is no duration",
		         damaged);
		reject(stats, record, reason);
	}
	struct run *run = groups_add_launch(&judge->groups, record->json, stats->in_baseline);
	if (run && (options_compare(judge->options) || judge->options->trend))
		run->profile =
			profiles_add_launch(&judge->profiles, record->json, stats->in_baseline);
	else
		profiles_skip_launch(&judge->profiles, record->json, stats->in_baseline);
	if (judge->options->gates) {
		struct metric_capture *capture =
			metrics_capture(&judge->metrics, record->json, stats->filter.capture.record,
		                        stats->in_baseline);
		metrics_note_launch(&judge->metrics, capture, record->json);
		if (run)
			run->capture = capture;
	}
	judge_note_keys(judge, record->json);
}

static void take_stack(void *context, const struct record *record)
{
	struct stats *stats = context;
	bool counts = profiles_add_stack(&stats->judge.profiles, record, stats->in_baseline);
	/* For the report's flame graphs. Without the launches, it could not leave any out. */
	if (!counts || !stats->in_baseline || !stats->judge.options->pass)
		return;
	size_t size = record->size;
	while (record->text[--size] != '}')
		continue;
	out_write(record->text, size);
	out_printf("%s}\n", json_is_number(json_object_get(record->json, "startTicks"))
	                            ? ""
	                            : ",\"baseline\":true");
}

static void take_metric(void *context, const struct record *record)
{
	struct stats *stats = context;
	const char *refusal = metrics_add(&stats->judge.metrics, record,
	                                  stats->filter.capture.record, stats->in_baseline, NULL);
	if (refusal)
		reject(stats, record, refusal);
	stats->contents.results = true;
}

static void take_any(void *context, const struct record *record)
{
	struct stats *stats = context;
	metrics_note(&stats->judge.metrics, record, stats->filter.capture.record,
	             stats->in_baseline);
	stats->contents.results |= record->type == RECORD_EXTENT;
	stats->capture.windows |= record->type == RECORD_WINDOW;
	if (record->type == RECORD_SAMPLE && record->source != SOURCE_UNKNOWN &&
	    source_info(record->source)->period > 0)
		stats->contents.reader = source_reader(record->source);
	if (record->type == RECORD_TARGET)
		profiles_note_target(&stats->judge.profiles, record->json,
		                     stats->filter.capture.record);
}

static void finish_capture(void *context)
{
	struct stats *stats = context;
	const struct capture *capture = &stats->filter.capture;
	if (capture->presence.exits && stats->options.gates)
		metrics_note_exits(metrics_capture(&stats->judge.metrics, NULL, capture->record,
		                                   stats->in_baseline),
		                   (double)capture->presence.exits);
	stats->contents.unread |= stats->capture.windows && !stats->capture.launches;
	stats->capture = (struct capture_contents){ 0 };
}

static void take_event(void *stats, const struct event_line *line, struct owner *owner)
{
	(void)line;
	(void)owner;
	((struct stats *)stats)->contents.events = true;
}

static void read_input(struct stats *stats, int count, char *const paths[], bool baseline)
{
	const char *input = baseline ? "the baseline" : "the input";
	stats->in_baseline = baseline;
	stats->contents = (struct contents){ 0 };
	stats->filter.passing = stats->judge.options->pass && !baseline ? PASS_ALL : PASS_TROUBLE;
	filter_run(&stats->filter, count, paths);
	if (stats->contents.unread && stats->contents.results &&
	    stats->judge.options->gates_launches) {
		complain(STATUS_INPUT,
		         "a capture in %s has windows and no launch; pipe it through kdt-phases "
		         "first",
		         input);
		stats->filter.outcome.damaged = true;
	}
	if (stats->contents.results || stats->judge.options->optional)
		return;
	if (stats->contents.events)
		complain(STATUS_INPUT,
		         "%s has kdebug records and no launch; pipe it through kdt-phases first, "
		         "or through kdt-frames for its frames",
		         input);
	else if (stats->contents.reader)
		complain(STATUS_DONE, "%s has samples and no metric; pipe it through %s first",
		         input, stats->contents.reader);
	else if (!stats->filter.outcome.broken) /* else the cause has been told */
		complain(STATUS_DONE,
		         "%s has no launch record; those come from kdt-phases, and metrics from "
		         "kdt-rate, kdt-gpu and kdt-frames",
		         input);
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
	options_read(&stats.options, argc, argv);
	judge_open(&stats.judge, &stats.options);
	stats.judge.profiles.of_metrics = stats.options.on_metric;
	stats.judge.profiles.scene = stats.options.scene;
	/* So that a report knows to wait for the verdict, and can open with it. */
	if (stats.options.pass && stats.options.gates)
		record_emit(json_pack("{ss}", "type", record_name(RECORD_GATE)));
	if (stats.options.baseline)
		read_input(&stats, 1, &stats.options.baseline, true);
	read_input(&stats, argc - optind, argv + optind, false);
	profiles_rest(&stats.judge.profiles);
	stats.judge.outcome = stats.filter.outcome;
	stats.judge.outcome.damaged |= stats.damaged;
	results_write(&stats.judge);
	judge_finish(&stats.judge);
	options_free(&stats.options);
	return out_finish();
}
