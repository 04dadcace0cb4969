#include "extras/kdt/commands.h"

#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "common/base/alloc.h"
#include "common/base/out.h"
#include "common/base/path.h"
#include "common/cli/cli.h"
#include "common/schema/catalog.h"

#define AB_SIDES ROUNDS_BUILD_KEY "=" ROUNDS_OLD "," ROUNDS_NEW
#define WATCH_SOURCES "kdebug,process-net,device-net,sysmon,gpu,proclist,battery,log"

static bool given(const struct job *job, const char *name)
{
	return invocation_find(job->invocation, name) != NULL;
}

static bool given_as(const struct job *job, const char *name, const char *value, bool by_default)
{
	const struct given_option *option = invocation_find(job->invocation, name);
	return option ? strcmp(option->value, value) == 0 : by_default;
}

/*
 * Adds the words of `text` to the last stage. A | begins a new stage, and a * stands for the user's
 * options for that stage.
 */
static void add(struct job *job, const char *text)
{
	struct pipeline *pipeline = &job->pipeline;
	char *copy = xstrdup(text), *rest;
	for (char *word = strtok_r(copy, " ", &rest); word; word = strtok_r(NULL, " ", &rest)) {
		if (strcmp(word, "|") == 0)
			pipeline_add(pipeline, NULL);
		else if (strcmp(word, "*") == 0)
			invocation_route(job->invocation, &pipeline->stages[pipeline->count - 1],
			                 NULL);
		else
			words_add(&pipeline->stages[pipeline->count - 1], word);
	}
	free(copy);
}

/* Adds `text`, and then one word as it is. */
static void add_value(struct job *job, const char *text, const char *value)
{
	add(job, text);
	words_add(&job->pipeline.stages[job->pipeline.count - 1], value);
}

/* The same, with a word that is formatted. */
PRINTF_LIKE(3, 4)
static void add_printed(struct job *job, const char *text, const char *format, ...)
{
	char word[64];
	va_list args;
	va_start(args, format);
	vsnprintf(word, sizeof word, format, args);
	va_end(args);
	add_value(job, text, word);
}

static void add_file(struct job *job, const char *text, const char *path)
{
	struct buf word = { 0 };
	buf_printf(&word, "%s%s", path[0] == '-' && path[1] ? "./" : "", path);
	add_value(job, text, word.data);
	buf_free(&word);
}

static void add_launches(struct job *job)
{
	for (size_t i = 0; i < job->invocation->operands.count; i++)
		add_value(job, "--launch", job->invocation->operands.at[i]);
}

static void name_archive(struct job *job)
{
	const struct given_option *option = invocation_take(job->invocation, "archive");
	char date[32];
	time_t now = time(NULL);
	strftime(date, sizeof date, "%Y%m%d-%H%M%S", localtime(&now));
	if (job->archive.data)
		return;
	if (option)
		buf_add_text(&job->archive, option->value);
	else
		buf_printf(&job->archive, "kdt-%s-%ld.ndjson.zst", date, (long)getpid());
}

static void add_tap_options(struct job *job)
{
	add_printed(job, "--reconnect-for", "%d", BREAK_SECONDS);
	add(job, "*");
}

/* Ends the stage of kdt-tap, and decodes what it writes. */
static void add_recording(struct job *job)
{
	name_archive(job);
	add_value(job, "--tee", job->archive.data);
	add(job, "| kdt-decode *");
}

static void add_decoder(struct job *job, char *const paths[], size_t count, bool progress)
{
	add(job, "| kdt-decode *");
	add(job, progress && isatty(STDERR_FILENO) ? "--progress" : "");
	for (size_t i = 0; i < count; i++)
		add_file(job, "", paths[i]);
}

static bool has_budget(const struct job *job)
{
	return given(job, "at-most") || given(job, "at-least") || given(job, "max-ms");
}

/* Whether a budget names a metric: neither the total, nor a phase, nor a mark. */
static bool holds_metric(const struct job *job)
{
	bool holds = false;
	for (size_t i = 0; i < job->invocation->option_count; i++) {
		const struct given_option *option = &job->invocation->options[i];
		if (strcmp(option->name, "at-most") != 0 && strcmp(option->name, "at-least") != 0)
			continue;
		char name[64];
		snprintf(name, sizeof name, "%.*s", (int)strcspn(option->value, ":="),
		         option->value);
		holds |=
			metric_info(name)->name || strncmp(name, "device.", strlen("device.")) == 0;
	}
	return holds;
}

/* Whether a verdict may rest on more than launches. */
static bool needs_gauges(const struct job *job)
{
	return has_budget(job) || given(job, "on") || given(job, "scene") ||
	       invocation_wants(job->invocation, "kdt-frames") ||
	       invocation_wants(job->invocation, "kdt-rate");
}

/* Those that read no trace stand after the stage that thins it, where they cost next to nothing. */
static void add_optional_gauges(struct job *job)
{
	add(job, "| kdt-rate * --optional -p | kdt-gpu * --optional -p | kdt-life * --optional -p");
}

/* A file may hold any stage's records, or lack launches. */
static void add_replay(struct job *job, bool advises)
{
	add(job, "| kdt-phases * --why --optional -p");
	add(job, needs_gauges(job) ? "| kdt-frames * --optional -p" : "");
	add(job, "| kdt-stacks * --optional --thin");
	add(job, advises || !given(job, "symbols") ? "" : "--no-advice");
	if (needs_gauges(job))
		add_optional_gauges(job);
}

/* Enough for a verdict, with no blame. */
static void add_launch_replay(struct job *job)
{
	add(job, needs_gauges(job) ? "| kdt-frames * --optional -p" : "");
	add(job, "| kdt-phases * --optional --thin");
	if (needs_gauges(job))
		add_optional_gauges(job);
}

/* The report opens with the verdicts, so whoever reads both streams needs them once. */
static void quiet_verdicts(struct job *job)
{
	if (given_as(job, "format", "text", true) && out_is_stderr())
		add(job, "--quiet");
}

static void add_report(struct job *job, bool judges)
{
	const struct words *last = &job->pipeline.stages[job->pipeline.count - 1];
	if (strcmp(last->at[0], "kdt-stats") == 0 && (judges || has_budget(job)))
		quiet_verdicts(job);
	add(job, "| kdt-report *");
	add(job, judges || has_budget(job) ? "--verdict" : "");
}

/* Now, and not after the recording. */
static void refuse_stack_formats(const struct job *job, const char *remedy)
{
	if (given_as(job, "format", "folded", false) || given_as(job, "format", "pprof", false))
		cli_wrong("that format needs stacks: %s", remedy);
}

static void plan_check(struct job *job)
{
	add(job, "| kdt-tap --check");
	add_launches(job);
	add(job, "*");
	if (invocation_wants(job->invocation, "kdt-report"))
		add_report(job, false);
}

static void plan_launch(struct job *job)
{
	refuse_stack_formats(job, "use kdt profile");
	add(job, "| kdt-tap");
	add_launches(job);
	add_tap_options(job);
	add_recording(job);
	add(job, holds_metric(job) ? "| kdt-frames * --optional -p" : "");
	add(job, "| kdt-phases * --must-succeed --thin");
	if (holds_metric(job))
		add_optional_gauges(job);
	if (job->invocation->operands.count > 1 || !given_as(job, "runs", "1", true) ||
	    invocation_wants(job->invocation, "kdt-stats"))
		add(job, "| kdt-stats * --optional -p");
	add_report(job, false);
}

static void plan_profile(struct job *job)
{
	add(job, "| kdt-tap");
	add_launches(job);
	add(job, "--preset profile");
	add_tap_options(job);
	add_recording(job);
	add(job, holds_metric(job) ? "| kdt-frames * --optional -p" : "");
	add(job, "| kdt-phases * --must-succeed --why -p | kdt-stacks * --thin");
	if (holds_metric(job))
		add_optional_gauges(job);
	if (invocation_wants(job->invocation, "kdt-stats"))
		add(job, "| kdt-stats * --optional -p");
	add_report(job, false);
}

static void plan_watch(struct job *job)
{
	add_value(job, "| kdt-tap --app", job->invocation->operands.at[0]);
	add(job, "--preset runtime --source " WATCH_SOURCES);
	add(job, given(job, "symbols") && !given(job, "stacks") ? "--stacks" : "");
	if (given_as(job, "marks", "-", false) && !given(job, "duration"))
		add(job, "--until-eof");
	add_tap_options(job);
	add_recording(job);
	add(job, "| kdt-rate * -p | kdt-gpu * -p | kdt-life * -p | kdt-frames * -p");
	if (given(job, "symbols") || given(job, "stacks"))
		add(job, "| kdt-stacks * --optional --thin");
	else
		refuse_stack_formats(job, "add --stacks");
	if (invocation_wants(job->invocation, "kdt-stats"))
		add(job, "| kdt-stats * --optional -p");
	add_report(job, false);
	add(job, "--brief");
}

static void plan_show(struct job *job)
{
	const struct words *files = &job->inputs;
	/* On a terminal, the results show the progress themselves. */
	bool live = given_as(job, "format", "text", true) && isatty(STDOUT_FILENO);
	add_decoder(job, files->at, files->count, !live);
	add(job, "| kdt-phases * --why --optional -p | kdt-frames * --optional -p");
	add(job, "| kdt-stacks * --optional -p | kdt-spans * --kind bsd,disk,signpost --optional "
	         "--thin");
	add_optional_gauges(job);
	add(job, "| kdt-stats * --optional -p");
	add_report(job, false);
	add(job, "--optional --brief");
}

bool path_is_stdin(const char *path)
{
	return strcmp(path, "-") == 0 || strcmp(path, "/dev/stdin") == 0 ||
	       strcmp(path, "/dev/fd/0") == 0;
}

/* Both sides are in one file, as kdt ab keeps them. */
static void add_comparison_within(struct job *job, char *const paths[], size_t count)
{
	add_decoder(job, paths, count, true);
	add_replay(job, true);
	add(job, given(job, "compare") ? "| kdt-stats" : "| kdt-stats --compare " AB_SIDES);
	add(job, "* --optional -p");
}

static void plan_compare(struct job *job)
{
	struct pipeline *pipeline = &job->pipeline;
	char *const *sides = job->invocation->operands.at;
	if (job->inputs.count == 1) {
		add_comparison_within(job, job->inputs.at, 1);
		add_report(job, true);
		return;
	}
	if (given(job, "compare"))
		cli_wrong("--compare takes both sides from one file");
	if (path_is_stdin(sides[0]) && path_is_stdin(sides[1]))
		cli_wrong("only one of the two sides can be standard input");
	add_decoder(job, job->inputs.at, 1, true);
	add_replay(job, false); /* the new side gives the advice for both */
	pipeline->branch = pipeline->count;
	pipeline->branch_reads_stdin = path_is_stdin(sides[1]);
	add_decoder(job, job->inputs.at + 1, 1, true);
	add_replay(job, true);
	pipeline->join = pipeline->count;
	add_file(job, "| kdt-stats --baseline " PIPELINE_SIDE_PATH " --old-name", sides[0]);
	add_file(job, "--new-name", sides[1]);
	add(job, "* --optional -p");
	add_report(job, true);
}

static void plan_trend(struct job *job)
{
	add_decoder(job, job->inputs.at, job->inputs.count, true);
	add_replay(job, true);
	add(job, "| kdt-stats --trend * --optional");
	add_report(job, true);
}

void plan_trend_look(struct job *job)
{
	add_decoder(job, job->inputs.at, job->inputs.count, true);
	add(job, "--no-stacks");
	add_launch_replay(job);
	add(job, "| kdt-stats --trend * --optional");
	quiet_verdicts(job);
}

/* Read from a file, a failed capture would be told again; so a silent stage pipes them on. */
void plan_trend_report(struct job *job)
{
	add(job, "| kdt-gpu --optional -p");
	job->pipeline.repeats[0] = true;
	add_report(job, true);
}

void plan_ab_install(struct job *job, const char *file)
{
	const struct given_option *command = invocation_take(job->invocation, "install");
	const struct given_option *udid = invocation_find(job->invocation, "udid");
	if (command) {
		struct buf script = { 0 };
		buf_printf(&script, "%s \"$1\"", command->value);
		add_value(job, "| sh -c", script.data);
		add_value(job, "sh", file);
		buf_free(&script);
		return;
	}
	add(job, given(job, "network") ? "| ideviceinstaller -n" : "| ideviceinstaller");
	if (udid)
		add_value(job, "-u", udid->value);
	add_value(job, file[0] == '-' ? "install --" : "install", file);
}

/* It succeeds if the phone can be reached. */
void plan_ab_probe(struct job *job)
{
	add(job, "| kdt-tap --apps");
	invocation_route(job->invocation, &job->pipeline.stages[0],
	                 "udid network address pair-record rsd tunneld image sign-url");
}

void plan_ab_block(struct job *job, const struct block *block)
{
	add_value(job, "| kdt-tap --launch", job->invocation->operands.at[0]);
	add(job, given(job, "symbols") ? "--preset profile" : "");
	add_tap_options(job);
	add_printed(job, "--warmup", "%u", block->warmups);
	add_printed(job, "--runs", "%u", block->runs);
	add_printed(job, "--label", ROUNDS_BUILD_KEY "=%s", block->build);
	add_printed(job, "--label", ROUNDS_KEY "=%u/%u%s", block->round.number, block->round.count,
	            block->round.ends ? ROUNDS_END : "");
	add_recording(job);
	add(job, "| kdt-phases * --optional");
}

/* The verdict of plan_ab_report(), without its stacks and its page. */
void plan_ab_look(struct job *job)
{
	add_decoder(job, &job->archive.data, 1, false);
	add(job, "--no-stacks");
	add_launch_replay(job);
	add(job, "| kdt-stats --compare " AB_SIDES " *");
}

void plan_ab_report(struct job *job, char *const paths[], size_t count)
{
	const char *old = path_last_part(job->invocation->operands.at[1]);
	const char *new = path_last_part(job->invocation->operands.at[2]);
	add_comparison_within(job, paths, count);
	if (*old && *new &&strcmp(old, new) != 0) {
		add_value(job, "--old-name", old);
		add_value(job, "--new-name", new);
	}
	add_report(job, true);
}

static void plan_ab(struct job *job)
{
	invocation_take(job->invocation, "install");
	if (!given(job, "symbols") && !given(job, "preset"))
		refuse_stack_formats(job, "add --symbols");
	invocation_take(job->invocation, "runs");
	invocation_take(job->invocation, "warmup");
	plan_ab_block(job, &(struct block){ ROUNDS_OLD, 0, 1, { 1, 1, false } });
	plan_ab_report(job, &job->archive.data, 1);
}

static void plan_inventory(struct job *job)
{
	add(job, strcmp(job->invocation->command, "apps") == 0 ? "| kdt-tap --apps *"
	                                                       : "| kdt-tap --list *");
	add_report(job, false);
}

const struct command commands[] = {
	{ "list", "", "list the phones", 0, 0, "no operand", true, plan_inventory },
	{ "apps", "", "list the apps on the phone", 0, 0, "no operand", true, plan_inventory },
	{ "check", "[APP]", "try each step to the phone, and say how to mend what fails", 0, 1,
	  "one app at most", true, plan_check },
	{ "launch", "APP...", "time the launch: its phases, or a matrix for several apps", 1,
	  SIZE_MAX, "one app or more", true, plan_launch },
	{ "profile", "APP", "show where a launch's time goes, down to functions", 1, 1, "one app",
	  true, plan_profile },
	{ "watch", "APP", "show every gauge, live, until Ctrl-C", 1, 1, "one app", true,
	  plan_watch },
	{ "ab", "APP OLD NEW", "install two builds in turn, until the verdict is sure", 3, 3,
	  "an app and two builds, the old and the new", true, plan_ab },
	{ "show", "FILE...", "tell all from archives, kdebug files or Instruments recordings", 1,
	  SIZE_MAX, "one file or more", false, plan_show },
	{ "compare", "OLD NEW",
	  "judge two recordings, with blame; exits 1 for a regression, 6 if unsure", 1, 2,
	  "two files, the old and the new, or one that kdt ab made", false, plan_compare },
	{ "trend", "FILE...", "show the history, and the days on which it changed", 1, SIZE_MAX,
	  "one file or more", false, plan_trend },
	{ 0 },
};
