/* kdt-report: show results to people, or in the formats that other tools read. */
#include <getopt.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/base/out.h"
#include "extras/kdt-report/report.h"

#define FORMAT_ADDRESS(name) &format_##name,
#define FORMAT_NAME(name) " " #name
#define FORMAT_NAMES "one of" REPORT_FORMATS(FORMAT_NAME)

static const struct report_format *const formats[] = { REPORT_FORMATS(FORMAT_ADDRESS) };

enum {
	KEY_WEIGHT = CLI_LONG,
	KEY_VERDICT,
	KEY_BRIEF,
};

static const struct cli_option options[] = {
	{ 'f', "format", "FORMAT", FORMAT_NAMES " (text)" },
	{ 'a', "all", NULL, "show every run, function and image, and phases that do not apply" },
	{ KEY_BRIEF, "brief", NULL,
	  "in text, give events and summaries, and no line for each value" },
	{ 't', "title", "TEXT", "a heading for text, Markdown and HTML" },
	{ KEY_WEIGHT, "weight", "WHAT", "what folded stacks count: samples or time (samples)" },
	{ KEY_VERDICT, "verdict", NULL, "exit 1 after a regression, and 6 if inconclusive" },
	{ 0 },
};

static const struct cli cli = {
	"kdt-report",
	"[options] [file ...]",
	"Show verdicts, launches, profiles, metrics and events.",
	options,
};

static const struct report_format *format_named(const char *name)
{
	for (size_t i = 0; i < COUNT_OF(formats); i++)
		if (strcmp(formats[i]->name, name) == 0)
			return formats[i];
	cli_wrong("--format %s: give " FORMAT_NAMES, name);
}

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

static bool is_stdout_stderr(void)
{
	struct stat out, err;
	return fstat(STDOUT_FILENO, &out) == 0 && fstat(STDERR_FILENO, &err) == 0 &&
	       out.st_dev == err.st_dev && out.st_ino == err.st_ino;
}

int main(int argc, char *argv[])
{
	struct reporter reporter = { .report.format = &format_text };
	struct report *report = &reporter.report;
	bool gates = false;
	reporter_init(&reporter);
	for (int key; (key = filter_option(&reporter.filter, &cli, argc, argv)) != -1;) {
		if (key == 'f')
			report->format = format_named(optarg);
		else if (key == 'a')
			report->all = true;
		else if (key == KEY_BRIEF)
			report->brief = true;
		else if (key == KEY_WEIGHT)
			report->by_time = is_time(optarg);
		else if (key == KEY_VERDICT)
			gates = reporter.results.awaits_verdict = true;
		else
			report->title = optarg;
	}
	if (report->format->binary && isatty(STDOUT_FILENO))
		cli_wrong("--format %s is binary: send it to a file", report->format->name);
	report->stored = optind < argc || is_stored("-");
	for (int i = optind; i < argc; i++)
		report->stored &= is_stored(argv[i]);
	report->beside_stderr = report->format == &format_text && is_stdout_stderr();
	reporter_begin(&reporter);
	filter_run(&reporter.filter, argc - optind, argv + optind);
	reporter_end(&reporter);
	if (gates)
		status_raise(reporter_verdict(&reporter));
	return out_finish();
}
