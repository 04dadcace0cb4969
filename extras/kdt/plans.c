#include "extras/kdt/plans.h"

#include <stdio.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "common/base/out.h"
#include "common/base/path.h"
#include "common/base/stop.h"
#include "common/cli/cli.h"
#include "common/schema/catalog.h"
#include "common/schema/rounds.h"

#define AB_SIDES ROUNDS_BUILD_KEY "=" ROUNDS_OLD "," ROUNDS_NEW
#define FRAMES "| kdt-frames * --optional -p"
/* These read no trace, so they stand after the stage that thins it and cost next to nothing. */
#define GAUGES "| kdt-rate * --optional -p | kdt-gpu * --optional -p | kdt-life * --optional -p"
#define STATS "| kdt-stats * --optional -p"

enum {
	UNREACHED_MAX_BYTES = 8192 /* of an archive that holds only a start and an error */
};

static struct words *last_stage(struct job *job)
{
	return &job->pipeline.stages[job->pipeline.count - 1].words;
}

void plan(struct job *job, const char *format, ...)
{
	struct buf word = { 0 };
	va_list args;
	va_start(args, format);
	for (const char *at = format; *at; at++) {
		int conversion = *at == '%' ? *++at : 0;
		if (conversion == 's')
			buf_add_text(&word, va_arg(args, const char *));
		else if (conversion == 'u')
			buf_printf(&word, "%u", va_arg(args, unsigned));
		else if (*at == '|')
			pipeline_add(&job->pipeline);
		else if (*at == '*')
			options_route(job, last_stage(job), NULL);
		else if (*at != ' ')
			buf_add(&word, at, 1);
		if (word.data && (at[1] == ' ' || at[1] == '\0')) {
			words_add(last_stage(job), "%s", word.data);
			buf_free(&word);
		}
	}
	va_end(args);
}

static bool given_as(const struct job *job, const char *name, const char *value, bool by_default)
{
	return given(job, name) ? strcmp(given(job, name), value) == 0 : by_default;
}

static bool has_budget(const struct job *job)
{
	return given(job, "at-most") || given(job, "at-least") || given(job, "max-ms");
}

/* Whether a budget names a metric: neither the total, nor a phase, nor a mark. */
static bool holds_metric(const struct job *job)
{
	list_foreach(const struct given_option, option, &job->options) {
		char name[64];
		if (strcmp(option->name, "at-most") != 0 && strcmp(option->name, "at-least") != 0)
			continue;
		snprintf(name, sizeof name, "%.*s", (int)strcspn(option->value, ":="),
		         option->value);
		if (metric_info(name)->name || strncmp(name, "device.", strlen("device.")) == 0)
			return true;
	}
	return false;
}

/* Whether a verdict may rest on more than launches. */
static bool needs_gauges(const struct job *job)
{
	return has_budget(job) || given(job, "on") || given(job, "scene") ||
	       options_reach(job, "kdt-frames") || options_reach(job, "kdt-rate");
}

static bool is_stdin(const char *path)
{
	return !strcmp(path, "-") || !strcmp(path, "/dev/stdin") || !strcmp(path, "/dev/fd/0");
}

/* Now, and not after the recording. */
void refuse_stack_formats(const struct job *job, const char *remedy)
{
	if (given_as(job, "format", "folded", false) || given_as(job, "format", "pprof", false))
		cli_wrong("that format needs stacks: %s", remedy);
}

/* The report opens with the verdicts, so whoever reads both streams needs them once. */
static void quiet_verdicts(struct job *job)
{
	if (given_as(job, "format", "text", true) && out_is_stderr())
		plan(job, "--quiet");
}

static void add_report(struct job *job, bool judges)
{
	judges |= has_budget(job);
	if (judges && strcmp(last_stage(job)->at[0], "kdt-stats") == 0)
		quiet_verdicts(job);
	plan(job, judges ? "| kdt-report * --verdict" : "| kdt-report *");
}

/* The commands that use the phone */

void plan_recording(struct job *job)
{
	char date[32];
	strftime(date, sizeof date, "%Y%m%d-%H%M%S", localtime(&(time_t){ time(NULL) }));
	if (job->archive == NULL)
		job->archive = option_take(job, "archive");
	if (job->archive == NULL)
		job->archive =
			words_add(&job->texts, "kdt-%s-%ld.ndjson.zst", date, (long)getpid());
	plan(job, "--tee %s | kdt-decode *", job->archive);
}

bool phone_was_never_reached(struct job *job)
{
	struct stat info;
	struct buf text = { 0 };
	size_t lines = 0;
	if (stat(job->archive, &info) != 0)
		return true;
	if (info.st_size > UNREACHED_MAX_BYTES)
		return false;
	plan(job, "| kdt-decode -- %s", job->archive);
	job->pipeline.stopping = true;
	pipeline_run(&job->pipeline, (struct streams){ 0, STREAM_GATHERED, STREAM_NULL }, &text);
	for (size_t i = 0; i < text.size; i++)
		lines += text.data[i] == '\n';
	buf_free(&text);
	return lines == 2;
}

void plan_list(struct job *job)
{
	plan(job, "| kdt-tap --list *");
	add_report(job, false);
}

void plan_apps(struct job *job)
{
	plan(job, "| kdt-tap --apps *");
	add_report(job, false);
}

void plan_check(struct job *job)
{
	plan(job, "| kdt-tap --check");
	if (job->operands.count)
		plan(job, "--launch %s", job->operands.at[0]);
	plan(job, "*");
	if (options_reach(job, "kdt-report"))
		add_report(job, false);
}

static void add_launches(struct job *job, bool profiles, bool is_series)
{
	plan(job, "| kdt-tap");
	for (size_t i = 0; i < job->operands.count; i++)
		plan(job, "--launch %s", job->operands.at[i]);
	if (profiles)
		plan(job, "--preset profile");
	plan(job, "--reconnect-for %u *", BREAK_SECONDS);
	plan_recording(job);
	if (holds_metric(job))
		plan(job, FRAMES);
	plan(job, "| kdt-phases * --must-succeed");
	plan(job, profiles ? "--why -p | kdt-stacks * --thin" : "--thin");
	if (holds_metric(job))
		plan(job, GAUGES);
	if (is_series || options_reach(job, "kdt-stats"))
		plan(job, STATS);
	add_report(job, false);
}

void plan_launch(struct job *job)
{
	refuse_stack_formats(job, "use kdt profile");
	add_launches(job, false, job->operands.count > 1 || !given_as(job, "runs", "1", true));
}

void plan_profile(struct job *job)
{
	add_launches(job, true, false);
}

void plan_watch(struct job *job)
{
#define ROW(symbol, name, ...) "," name
	static const char sources[] = SOURCES(ROW);
#undef ROW
	plan(job, "| kdt-tap --app %s --preset runtime --source %s", job->operands.at[0],
	     sources + 1);
	if (given(job, "symbols") && !given(job, "stacks"))
		plan(job, "--stacks");
	if (given_as(job, "marks", "-", false) && !given(job, "duration"))
		plan(job, "--until-eof");
	plan(job, "--reconnect-for %u *", BREAK_SECONDS);
	plan_recording(job);
	plan(job, "| kdt-rate * -p | kdt-gpu * -p | kdt-life * -p | kdt-frames * -p");
	if (given(job, "symbols") || given(job, "stacks"))
		plan(job, "| kdt-stacks * --optional --thin");
	else
		refuse_stack_formats(job, "add --stacks");
	if (options_reach(job, "kdt-stats"))
		plan(job, STATS);
	add_report(job, false);
	plan(job, "--brief");
}

/* The commands that read files */

static void add_file(struct job *job, const char *path)
{
	plan(job, "%s%s", path[0] == '-' && path[1] ? "./" : "", path);
}

static void add_decoder(struct job *job, char *const paths[], size_t count, bool progress)
{
	plan(job,
	     progress && isatty(STDERR_FILENO) ? "| kdt-decode * --progress" : "| kdt-decode *");
	for (size_t i = 0; i < count; i++)
		add_file(job, paths[i]);
}

/* A file may hold any stage's records, or lack launches. */
static void add_replay(struct job *job, bool advises)
{
	plan(job, "| kdt-phases * --why --optional -p");
	if (needs_gauges(job))
		plan(job, FRAMES);
	plan(job, "| kdt-stacks * --optional --thin");
	if (!advises && given(job, "symbols"))
		plan(job, "--no-advice");
	if (needs_gauges(job))
		plan(job, GAUGES);
}

/* Enough for a verdict, with no blame. */
static void add_quick_replay(struct job *job)
{
	plan(job, needs_gauges(job) ? "--no-stacks " FRAMES
	                              " | kdt-phases * --optional --thin " GAUGES
	                            : "--no-stacks | kdt-phases * --optional --thin");
}

void plan_show(struct job *job)
{
	/* On a terminal, the results show the progress themselves. */
	bool live = given_as(job, "format", "text", true) && isatty(STDOUT_FILENO);
	add_decoder(job, job->inputs.at, job->inputs.count, !live);
	plan(job, "| kdt-phases * --why --optional -p " FRAMES " | kdt-stacks * --optional -p");
	plan(job, "| kdt-spans * --kind bsd,disk,signpost --optional --thin " GAUGES " " STATS);
	add_report(job, false);
	plan(job, "--optional --brief");
}

/* Both sides are in one input, as kdt ab keeps them. */
static void add_comparison_within(struct job *job)
{
	add_replay(job, true);
	plan(job,
	     given(job, "compare") ? STATS : "| kdt-stats --compare " AB_SIDES " * --optional -p");
}

static void add_comparison_between(struct job *job, char *const names[])
{
	struct pipeline *pipeline = &job->pipeline;
	if (given(job, "compare"))
		cli_wrong("--compare takes both sides from one file");
	if (is_stdin(names[0]) && is_stdin(names[1]))
		cli_wrong("only one of the two sides can be standard input");
	add_replay(job, false); /* the new side gives the advice for both */
	pipeline->branch = pipeline->count;
	pipeline->branch_reads_stdin = is_stdin(names[1]);
	add_decoder(job, job->inputs.at + 1, 1, true);
	add_replay(job, true);
	pipeline->join = pipeline->count;
	plan(job, "| kdt-stats --baseline " PIPELINE_SIDE_PATH " --old-name");
	add_file(job, names[0]);
	plan(job, "--new-name");
	add_file(job, names[1]);
	plan(job, "* --optional -p");
}

void plan_compare(struct job *job)
{
	add_decoder(job, job->inputs.at, 1, true);
	if (job->inputs.count == 1)
		add_comparison_within(job);
	else
		add_comparison_between(job, job->operands.at);
	add_report(job, true);
}

/* The verdict of plan_ab_report(), without its stacks and its page. */
void plan_ab_look(struct job *job)
{
	add_decoder(job, NULL, 0, false);
	add_file(job, job->archive);
	add_quick_replay(job);
	plan(job, "| kdt-stats --compare " AB_SIDES " *");
}

void plan_ab_report(struct job *job, const char *first, const char *second)
{
	const char *old = path_last_part(job->operands.at[1]);
	const char *new = path_last_part(job->operands.at[2]);
	add_decoder(job, NULL, 0, true);
	if (first)
		add_file(job, first);
	if (second)
		add_file(job, second);
	add_comparison_within(job);
	if (*old && *new &&strcmp(old, new) != 0)
		plan(job, "--old-name %s --new-name %s", old, new);
	add_report(job, true);
}

void plan_trend(struct job *job)
{
	add_decoder(job, job->inputs.at, job->inputs.count, true);
	add_replay(job, true);
	plan(job, "| kdt-stats --trend * --optional");
	add_report(job, true);
}

static bool can_read_twice(const struct words *paths)
{
	struct stat info;
	for (size_t i = 0; i < paths->count; i++)
		if (is_stdin(paths->at[i]) || stat(paths->at[i], &info) != 0 ||
		    !(S_ISREG(info.st_mode) || S_ISDIR(info.st_mode)))
			return false;
	return true;
}

static bool has_change(struct buf *results)
{
	json_auto_t *trends = records_of(results, "trend");
	json_t *trend;
	size_t i;
	json_array_foreach(trends, i, trend)
		if (json_array_size(json_object_get(trend, "changes")) ||
		    json_is_object(json_object_get(trend, "worsening")))
			return true;
	return false;
}

/* Stacks are most of the work and only a change needs them, so it first looks for one without. */
int run_trend(struct job *job)
{
	struct pipeline *pipeline = &job->pipeline;
	struct buf results = { 0 };
	if (!can_read_twice(&job->inputs))
		return pipeline_run(pipeline, (struct streams){ 0, 1, 2 }, NULL);
	pipeline_clear(pipeline);
	add_decoder(job, job->inputs.at, job->inputs.count, true);
	add_quick_replay(job);
	plan(job, "| kdt-stats --trend * --optional");
	quiet_verdicts(job);
	int status = pipeline_run(pipeline, (struct streams){ 0, STREAM_GATHERED, 2 }, &results);
	int input = input_of(&results);

	if ((has_change(&results) && !stop_requested()) || input < 0) {
		plan_trend(job);
		array_foreach(struct stage, stage, pipeline->stages, pipeline->count - 1)
			stage->repeats = strcmp(stage->words.at[0], "kdt-stacks") != 0;
		return pipeline_run(pipeline, (struct streams){ 0, 1, 2 }, NULL);
	}
	/* Read from a file, a failed capture would be told again; so a silent stage pipes them on.
	 */
	plan(job, "| kdt-gpu --optional -p");
	add_report(job, true);
	pipeline->stages[0].repeats = true;
	pipeline->stopping = stop_requested();
	return worse_status(status, pipeline_run(pipeline, (struct streams){ input, 1, 2 }, NULL));
}
