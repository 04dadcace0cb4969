/* kdt-report: show results to people, or in the formats that other tools read. */
#include <getopt.h>
#include <string.h>
#include <strings.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/base/out.h"
#include "extras/kdt-report/format/format.h"

#define FORMAT_NAME(name) " " #name
#define FORMAT_NAMES "one of" REPORT_FORMATS(FORMAT_NAME)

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

#define ROW(name) &format_##name,
static const struct report_format *const formats[] = { REPORT_FORMATS(ROW) };
#undef ROW

static const struct report_format *format_named(const char *name)
{
	for (size_t i = 0; i < COUNT_OF(formats); i++)
		if (strcmp(formats[i]->name, name) == 0)
			return formats[i];
	cli_wrong("--format %s: give " FORMAT_NAMES, name);
}

static const struct report_format *format_of_file(const char *path)
{
	const char *suffix = strrchr(path, '.');
	struct buf known = { 0 };
	for (size_t i = 0; i < COUNT_OF(formats); i++) {
		if (formats[i]->suffix == NULL)
			continue;
		if (suffix && strcasecmp(suffix, formats[i]->suffix) == 0) {
			buf_free(&known);
			return formats[i];
		}
		buf_printf(&known, " %s", formats[i]->suffix);
	}
	cli_wrong("--report %s: give a name that ends in one of%s", path, known.data);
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

int main(int argc, char *argv[])
{
	/* The first output is stdout, and gives the others their options. */
	struct report *first = xcalloc((size_t)argc + 1, sizeof *first);
	size_t count = 1;
	bool gates = false;
	first->format = &format_text;
	for (int key; (key = cli_next(&cli, argc, argv)) != -1;) {
		if (key == 'f')
			first->format = format_named(optarg);
		else if (key == 't')
			first->title = optarg;
		else if (key == KEY_WEIGHT)
			first->by_time = is_time(optarg);
		else if (key == KEY_REPORT)
			first[count++].path = optarg;
		first->all |= key == 'a';
		first->brief |= key == KEY_BRIEF;
		first->optional |= key == FILTER_KEY_OPTIONAL;
		gates |= key == KEY_VERDICT;
	}
	if (first->format->binary && isatty(STDOUT_FILENO))
		cli_wrong("--format %s is binary: send it to a file", first->format->name);
	array_foreach(struct report, file, first + 1, count - 1) {
		const char *path = file->path;
		*file = *first;
		file->path = path;
		file->format = format_of_file(path);
		file->stored = true;
		output_check(path, argc - optind, argv + optind);
	}
	cli_options_done();
	first->stored = optind < argc || is_stored("-");
	for (int i = optind; i < argc; i++)
		first->stored &= is_stored(argv[i]);
	first->beside_stderr = first->format == &format_text && out_is_stderr();
	if (first->all)
		phrase_reveal();
	if (gates || count > 1)
		out_outlive_reader();
	dispatch(first, count, gates, argc - optind, argv + optind);
	free(first);
	return out_finish();
}
