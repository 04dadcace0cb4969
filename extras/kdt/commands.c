#include "extras/kdt/commands.h"

#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "common/base/alloc.h"
#include "common/cli/cli.h"

#define WATCH_SOURCES "kdebug,process-net,device-net,sysmon,gpu,proclist,battery,log"

static bool given(const struct plan *plan, const char *name)
{
	return request_find(plan->request, name) != NULL;
}

static bool given_as(const struct plan *plan, const char *name, const char *value, bool by_default)
{
	const struct given_option *option = request_find(plan->request, name);
	return option ? strcmp(option->value, value) == 0 : by_default;
}

/*
 * Adds the words of `text` to the last stage. A | begins a new stage, and a * stands for the user's
 * options for that stage.
 */
static void add(struct plan *plan, const char *text)
{
	struct pipeline *pipeline = &plan->pipeline;
	char *copy = xstrdup(text), *rest;
	for (char *word = strtok_r(copy, " ", &rest); word; word = strtok_r(NULL, " ", &rest)) {
		if (strcmp(word, "|") == 0)
			pipeline_add(pipeline);
		else if (strcmp(word, "*") == 0)
			request_route(plan->request, &pipeline->stages[pipeline->count - 1]);
		else
			words_add(&pipeline->stages[pipeline->count - 1], word);
	}
	free(copy);
}

/* Adds `text`, and then one word as it is. */
static void add_value(struct plan *plan, const char *text, const char *value)
{
	add(plan, text);
	words_add(&plan->pipeline.stages[plan->pipeline.count - 1], value);
}

static void add_file(struct plan *plan, const char *text, const char *path)
{
	struct buf word = { 0 };
	buf_printf(&word, "%s%s", path[0] == '-' && path[1] ? "./" : "", path);
	add_value(plan, text, word.data);
	buf_free(&word);
}

static void add_launches(struct plan *plan)
{
	for (size_t i = 0; i < plan->request->operands.count; i++)
		add_value(plan, "--launch", plan->request->operands.at[i]);
}

static void name_archive(struct plan *plan)
{
	const struct given_option *option = request_take(plan->request, "archive");
	char date[32];
	time_t now = time(NULL);
	strftime(date, sizeof date, "%Y%m%d-%H%M%S", localtime(&now));
	if (option)
		buf_add_text(&plan->archive, option->value);
	else
		buf_printf(&plan->archive, "kdt-%s-%ld.ndjson.zst", date, (long)getpid());
}

/* Ends the stage of kdt-tap, and decodes what it writes. */
static void add_recording(struct plan *plan)
{
	name_archive(plan);
	add_value(plan, "* --tee", plan->archive.data);
	add(plan, "| kdt-decode *");
	plan->pipeline.waits_for_first = true;
}

static void add_decoder(struct plan *plan, char *const paths[], size_t count, bool progress)
{
	add(plan, "| kdt-decode *");
	add(plan, progress && isatty(STDERR_FILENO) ? "--progress" : "");
	for (size_t i = 0; i < count; i++)
		add_file(plan, "", paths[i]);
}

static void add_gauges(struct plan *plan, const char *options)
{
	static const char *const gauges[] = { "| kdt-rate *", "| kdt-gpu *", "| kdt-life *",
		                              "| kdt-frames *" };
	for (size_t i = 0; i < COUNT_OF(gauges); i++) {
		add(plan, gauges[i]);
		add(plan, options);
	}
}

static bool has_budget(const struct plan *plan)
{
	return given(plan, "at-most") || given(plan, "at-least") || given(plan, "max-ms");
}

/* Whether a verdict may rest on more than launches. */
static bool needs_gauges(const struct plan *plan)
{
	return has_budget(plan) || given(plan, "on") || given(plan, "scene") ||
	       request_wants(plan->request, "kdt-frames") ||
	       request_wants(plan->request, "kdt-rate");
}

/* A file may hold any stage's records, or lack launches. */
static void add_replay(struct plan *plan, bool gauges)
{
	add(plan, "| kdt-phases * --why --optional -p | kdt-stacks * --optional -p");
	if (gauges)
		add_gauges(plan, "--optional -p");
}

static void add_report(struct plan *plan, bool judges)
{
	add(plan, "| kdt-report *");
	add(plan, judges || has_budget(plan) ? "--verdict" : "");
}

static void plan_check(struct plan *plan)
{
	add(plan, "| kdt-tap --check");
	add_launches(plan);
	add(plan, "*");
	if (request_wants(plan->request, "kdt-report"))
		add_report(plan, false);
}

static void plan_launch(struct plan *plan)
{
	add(plan, "| kdt-tap");
	add_launches(plan);
	add_recording(plan);
	add(plan, "| kdt-phases * --must-succeed");
	if (plan->request->operands.count > 1 || !given_as(plan, "runs", "1", true) ||
	    request_wants(plan->request, "kdt-stats"))
		add(plan, "| kdt-stats * -p");
	add_report(plan, false);
}

static void plan_profile(struct plan *plan)
{
	add(plan, "| kdt-tap");
	add_launches(plan);
	add(plan, "--preset profile");
	add_recording(plan);
	add(plan, "| kdt-phases * --must-succeed --why -p | kdt-stacks *");
	if (request_wants(plan->request, "kdt-stats"))
		add(plan, "-p | kdt-stats * -p");
	add_report(plan, false);
}

static void plan_watch(struct plan *plan)
{
	add_value(plan, "| kdt-tap --app", plan->request->operands.at[0]);
	add(plan, "--preset runtime --source " WATCH_SOURCES);
	add_recording(plan);
	add_gauges(plan, "-p");
	if (request_wants(plan->request, "kdt-stats"))
		add(plan, "| kdt-stats * -p");
	add_report(plan, false);
}

static void plan_show(struct plan *plan)
{
	const struct words *files = &plan->request->operands;
	/* On a terminal, the results show the progress themselves. */
	bool live = given_as(plan, "format", "text", true) && isatty(STDOUT_FILENO);
	add_decoder(plan, files->at, files->count, !live);
	add_replay(plan, true);
	add(plan, "| kdt-spans * --kind bsd,disk --optional -p | kdt-stats * --optional -p");
	add_report(plan, false);
}

static bool is_stdin(const char *path)
{
	return strcmp(path, "-") == 0 || strcmp(path, "/dev/stdin") == 0 ||
	       strcmp(path, "/dev/fd/0") == 0;
}

static void plan_compare(struct plan *plan)
{
	struct pipeline *pipeline = &plan->pipeline;
	char *const *sides = plan->request->operands.at;
	if (is_stdin(sides[0]) && is_stdin(sides[1]))
		cli_wrong("only one of the two sides can be standard input");
	add_decoder(plan, sides, 1, true);
	add_replay(plan, needs_gauges(plan));
	pipeline->branch = pipeline->count;
	pipeline->branch_reads_stdin = is_stdin(sides[1]);
	add_decoder(plan, sides + 1, 1, true);
	add_replay(plan, needs_gauges(plan));
	pipeline->join = pipeline->count;
	add_file(plan, "| kdt-stats --baseline " PIPELINE_SIDE_PATH " --old-name", sides[0]);
	add_file(plan, "--new-name", sides[1]);
	add(plan, "* -p");
	add_report(plan, true);
}

static void plan_trend(struct plan *plan)
{
	add_decoder(plan, plan->request->operands.at, plan->request->operands.count, true);
	add(plan, "| kdt-phases * --optional -p");
	if (needs_gauges(plan))
		add_gauges(plan, "--optional -p");
	add(plan, "| kdt-stats --trend *");
	add_report(plan, true);
}

const struct command commands[] = {
	{ "check", "[APP]", "try each step to the phone, and say how to mend what fails", 0, 1,
	  "one app at most", true, plan_check },
	{ "launch", "APP...", "time the launch: its phases, or a matrix for several apps", 1,
	  SIZE_MAX, "one app or more", true, plan_launch },
	{ "profile", "APP", "show where a launch's time goes, down to functions", 1, 1, "one app",
	  true, plan_profile },
	{ "watch", "APP", "show every gauge, live, until Ctrl-C", 1, 1, "one app", true,
	  plan_watch },
	{ "show", "FILE...", "tell all from archives, kdebug files or Instruments recordings", 1,
	  SIZE_MAX, "one file or more", false, plan_show },
	{ "compare", "OLD NEW", "the gate, with blame; exits 1 for a regression, 6 if unsure", 2, 2,
	  "two files, the old and the new", false, plan_compare },
	{ "trend", "FILE...", "show the history, and the days on which it changed", 1, SIZE_MAX,
	  "one file or more", false, plan_trend },
	{ 0 },
};

void plan_free(struct plan *plan)
{
	pipeline_free(&plan->pipeline);
	buf_free(&plan->archive);
}
