/* kdt-report: show results to people, or in the formats that other tools read. */
#include <getopt.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/base/alloc.h"
#include "common/base/out.h"
#include "extras/kdt-report/report.h"
#include "extras/kdt-report/text/phrase.h"

enum {
	KEY_WEIGHT = CLI_LONG,
	KEY_VERDICT,
	KEY_BRIEF,
	KEY_REPORT,
};

static const struct cli_option options[] = {
	{ 'f', "format", "FORMAT", FORMAT_NAMES " (text)" },
	{ KEY_REPORT, "report", "FILE", "write this too, in the format of its suffix; may repeat" },
	{ 'a', "all", NULL, "leave nothing out: every run, function and phase, and other apps" },
	{ 't', "title", "TEXT", "a heading for the report" },
	{ KEY_BRIEF, "brief", NULL,
	  "in text, give events and summaries, and no line for each value" },
	{ KEY_WEIGHT, "weight", "WHAT", "what folded stacks count: samples or time (samples)" },
	{ KEY_VERDICT, "verdict", NULL, "exit 1 after a regression, and 6 if inconclusive" },
	FILTER_OPTIONAL_OPTION,
	{ 0 },
};

static const struct cli cli = {
	"kdt-report",
	"[options] [file ...]",
	"Show verdicts, launches, profiles, metrics and events.",
	options,
};

static bool is_time(const char *weight)
{
	if (strcmp(weight, "time") != 0 && strcmp(weight, "samples") != 0)
		cli_wrong("--weight %s: give samples or time", weight);
	return strcmp(weight, "time") == 0;
}

static bool is_stored(const char *path)
{
	struct stat info;
	int failed = strcmp(path, "-") == 0 ? fstat(STDIN_FILENO, &info) : stat(path, &info);
	return !failed && S_ISREG(info.st_mode);
}

/* The first output is stdout, and gives the others their options. */
static void read_options(struct reporter *reporter, int argc, char *argv[])
{
	struct report *first = reporter->outputs;
	for (int key; (key = filter_option(&reporter->filter, &cli, argc, argv)) != -1;) {
		if (key == 'f')
			first->format = format_named(optarg);
		else if (key == 'a')
			first->all = true;
		else if (key == KEY_BRIEF)
			first->brief = true;
		else if (key == KEY_WEIGHT)
			first->by_time = is_time(optarg);
		else if (key == KEY_VERDICT)
			reporter->gates = true;
		else if (key == KEY_REPORT)
			first[reporter->output_count++].path = optarg;
		else
			first->title = optarg;
	}
	if (first->format->binary && isatty(STDOUT_FILENO))
		cli_wrong("--format %s is binary: send it to a file", first->format->name);
	first->optional = reporter->filter.optional;
	for (struct report *file = first + 1; file < first + reporter->output_count; file++) {
		const char *path = file->path;
		*file = *first;
		file->path = path;
		file->stored = true;
		output_check(file, argc - optind, argv + optind);
	}
	first->stored = optind < argc || is_stored("-");
	for (int i = optind; i < argc; i++)
		first->stored &= is_stored(argv[i]);
	first->beside_stderr = first->format == &format_text && out_is_stderr();
}

int main(int argc, char *argv[])
{
	struct reporter reporter = { .outputs = xcalloc((size_t)argc + 1, sizeof(struct report)),
		                     .output_count = 1 };
	reporter.outputs->format = &format_text;
	reporter_init(&reporter);
	read_options(&reporter, argc, argv);
	cli_options_done();
	if (reporter.outputs->all)
		phrase_reveal();
	if (reporter.gates || reporter.output_count > 1)
		out_outlive_reader();
	reporter_begin(&reporter);
	filter_run(&reporter.filter, argc - optind, argv + optind);
	reporter_end(&reporter);
	free(reporter.outputs);
	return out_finish();
}
