/* kdt-report: show results to people, or in the formats that other tools read. */
#include <errno.h>
#include <getopt.h>
#include <libgen.h>
#include <strings.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/base/file.h"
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
	AUTO_FREE struct buf known = { 0 };
	for (size_t i = 0; i < COUNT_OF(formats); i++) {
		if (formats[i]->suffix == NULL)
			continue;
		if (suffix && strcasecmp(suffix, formats[i]->suffix) == 0)
			return formats[i];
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

static bool folder_is_writable(const char *path)
{
	AUTO_FREE char *copy = xstrdup(path);
	return access(dirname(copy), W_OK | X_OK) == 0;
}

/* A file that cannot be written, or is one of the inputs, is wrong usage. */
static void output_check(const char *path, int count, char *const inputs[])
{
	struct stat file, input;
	bool exists = stat(path, &file) == 0;
	if (exists ? access(path, W_OK) != 0 : errno != ENOENT || !folder_is_writable(path))
		cli_wrong("--report %s: %s", path, strerror(errno));
	if (exists && S_ISDIR(file.st_mode))
		cli_wrong("--report %s: %s", path, strerror(EISDIR));
	for (int i = -1; exists && S_ISREG(file.st_mode) && i < count; i++)
		if ((i < 0 ? fstat(STDIN_FILENO, &input) : stat(inputs[i], &input)) == 0 &&
		    file.st_dev == input.st_dev && file.st_ino == input.st_ino)
			cli_wrong("--report %s: that is the input, which would be lost", path);
}

static void output_open(struct report *report)
{
	report->file = temporary_file();
	if (report->file)
		return;
	complain(STATUS_OUTPUT, "cannot make a temporary file for %s: %s; set TMPDIR", report->path,
	         strerror(errno));
	exit(STATUS_OUTPUT);
}

/* Closes `to`. False, with errno, on failure. */
static bool copy_file(FILE *from, FILE *to)
{
	char block[1 << 16];
	if (to == NULL)
		return false;
	bool whole = !ferror(from) && fseeko(from, 0, SEEK_SET) == 0;
	for (size_t size; whole && (size = fread(block, 1, sizeof block, from)) > 0;)
		whole = fwrite(block, 1, size, to) == size;
	return fclose(to) == 0 && whole && !ferror(from);
}

/* By rename, so that Prometheus never reads half a file, and a full disk spares the old one. */
static bool replace_file(FILE *from, const char *path, mode_t mode)
{
	char *draft = xprintf("%s.XXXXXX", path);
	int fd = mkstemp(draft);
	bool done = fd >= 0 && fchmod(fd, mode) == 0 && copy_file(from, fdopen(fd, "w")) &&
	            rename(draft, path) == 0;
	int error = errno;
	if (!done && fd >= 0)
		unlink(draft);
	free(draft);
	errno = error;
	return done;
}

/* Until now the file was as it had been. */
static void output_close(struct report *report)
{
	struct stat old;
	const char *path = report->path;
	bool exists = lstat(path, &old) == 0;
	mode_t mask = umask(0);
	umask(mask);
	mode_t mode = exists ? old.st_mode & 0777 : 0666 & ~mask;
	/* A link, a FIFO or a device stays what it is. */
	bool in_place = exists && (!S_ISREG(old.st_mode) || !folder_is_writable(path));
	if (!(in_place ? copy_file(report->file, fopen(path, "w"))
	               : replace_file(report->file, path, mode)))
		complain(STATUS_OUTPUT, "cannot write %s: %s", path, strerror(errno));
	fclose(report->file);
}

int main(int argc, char *argv[])
{
	/* The first output is stdout, and gives the others their options. */
	AUTO_FREE struct report *first = xcalloc((size_t)argc + 1, sizeof *first);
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
	for (size_t i = 1; i < count; i++)
		output_open(&first[i]);
	dispatch(first, count, gates, argc - optind, argv + optind);
	for (size_t i = 1; i < count; i++)
		output_close(&first[i]);
	return out_finish();
}
