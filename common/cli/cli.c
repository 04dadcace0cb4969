#include "common/cli/cli.h"

#include <errno.h>
#include <fcntl.h>
#include <getopt.h>
#include <inttypes.h>
#include <jansson.h>
#include <signal.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "common/base/alloc.h"
#include "common/base/out.h"

enum {
	MAX_OPTIONS = 96,
	KEY_VERSION = 1,
	KEY_CHECK_OPTIONS,
};

static const struct cli_option built_in[] = {
	{ 'h', "help", NULL, "show this help" },
	{ KEY_VERSION, "version", NULL, "show the version" },
	{ 0 },
};

/* For kdt, and so not in --help. */
static const struct cli_option unlisted[] = {
	{ KEY_CHECK_OPTIONS, CLI_CHECK_OPTIONS, NULL, NULL },
	{ 0 },
};

static struct option long_options[MAX_OPTIONS + 1];
static char short_options[2 * MAX_OPTIONS + 2] = ":";
static size_t option_count;
static const char *current_name;
static bool checks_only;

static int has_letter(const struct cli_option *option)
{
	return option->key > ' ' && option->key < CLI_LONG;
}

static void declare(const struct cli_option *option)
{
	for (; option->name && option_count < MAX_OPTIONS; option++) {
		int takes = option->argument ? required_argument : no_argument;
		long_options[option_count++] =
			(struct option){ option->name, takes, NULL, option->key };
		if (has_letter(option))
			sprintf(strchr(short_options, '\0'), "%c%s", option->key, takes ? ":" : "");
	}
}

void cli_describe(const struct cli_option *option)
{
	char letter[8] = "", form[64];
	if (has_letter(option))
		snprintf(letter, sizeof letter, "-%c,", option->key);
	snprintf(form, sizeof form, "--%s %s", option->name,
	         option->argument ? option->argument : "");
	out_printf("  %-3s %-24s %s\n", letter, form, option->help);
}

/* Ends the word at *text, and moves past the one space that follows it. */
static char *cut_word(char **text)
{
	char *word = *text;
	*text += strcspn(word, " ");
	if (**text)
		*(*text)++ = '\0';
	return word;
}

struct cli_option *cli_read_help(char *text)
{
	const size_t name_column = strlen("  -x, --");
	struct cli_option *rows = xcalloc(MAX_OPTIONS + 1, sizeof *rows), *row = rows;
	char *rest, *line = strtok_r(text, "\n", &rest);
	for (; line && row < rows + MAX_OPTIONS; line = strtok_r(NULL, "\n", &rest)) {
		if (line[0] != ' ' || strstr(line, " --") != line + name_column - strlen(" --"))
			continue;
		row->key = line[2] == '-' ? line[3] : CLI_LONG;
		line += name_column;
		row->name = cut_word(&line);
		row->argument = *line == ' ' ? NULL : cut_word(&line);
		row++->help = line + strspn(line, " ");
	}
	return rows;
}

static void describe(const struct cli_option *option)
{
	for (; option->name; option++)
		cli_describe(option);
}

static _Noreturn void show_help(const struct cli *cli)
{
	out_printf("usage: %s %s\n%s\n\n", cli->program, cli->usage, cli->summary);
	describe(cli->options);
	describe(built_in);
	out_printf("\nSee %s(1), kdt(5) for the records and kdt(7) for recipes.\n", cli->program);
	exit(out_finish());
}

/* Reserves fds 0 to 2, so that open() cannot reuse them. Opened the wrong way, they still fail. */
static void fill_closed_descriptors(void)
{
	for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
		if (fcntl(fd, F_GETFD) < 0 && open("/dev/null", fd ? O_RDONLY : O_WRONLY) < 0)
			exit(fd ? STATUS_OUTPUT : STATUS_INPUT);
}

void cli_setup(const char *program)
{
	status_program = program;
	fill_closed_descriptors();
	json_set_alloc_funcs(xmalloc, free);
	signal(SIGPIPE, SIG_IGN);
	signal(SIGXFSZ, SIG_IGN);
}

int cli_next(const struct cli *cli, int argc, char *argv[])
{
	if (option_count == 0) {
		cli_setup(cli->program);
		declare(cli->options);
		declare(built_in);
		declare(unlisted);
	}
	int key;
	while ((key = getopt_long(argc, argv, short_options, long_options, NULL)) ==
	       KEY_CHECK_OPTIONS)
		checks_only = true;
	if (key == 'h')
		show_help(cli);
	if (key == KEY_VERSION) {
		out_printf("%s %s\n", cli->program, KDT_VERSION);
		exit(out_finish());
	}
	if (key == ':')
		cli_wrong("%s needs a value", argv[optind - 1]);
	if (key == '?' && optopt > ' ' && optopt < 127 && !strchr(short_options, optopt))
		cli_wrong("unknown option -%c", optopt);
	if (key == '?')
		cli_wrong("unknown option %s", argv[optind - 1]);
	for (size_t i = 0; i < option_count; i++)
		if (long_options[i].val == key)
			current_name = long_options[i].name;
	return key;
}

void cli_options_done(void)
{
	if (checks_only)
		_exit((int)status_worst());
}

void cli_wrong(const char *format, ...)
{
	char what[1024];
	va_list args;
	va_start(args, format);
	vsnprintf(what, sizeof what, format, args);
	va_end(args);
	complain(STATUS_USAGE, "%s; see %s --help for usage", what, status_program);
	exit(STATUS_USAGE);
}

int64_t cli_integer_of(const char *name, const char *text, int64_t least, int64_t most)
{
	char *end;
	errno = 0;
	long long value = strtoll(text, &end, 10);
	if (errno || end == text || *end || value < least || value > most)
		cli_wrong("--%s %s: give a whole number from %" PRId64 " to %" PRId64, name, text,
		          least, most);
	return value;
}

int64_t cli_integer(int64_t least, int64_t most)
{
	return cli_integer_of(current_name, optarg, least, most);
}

double cli_real(double least, double most)
{
	char *end;
	double value = strtod(optarg, &end);
	if (end == optarg || *end || !(value >= least && value <= most))
		cli_wrong("--%s %s: give a number from %.10g to %.10g", current_name, optarg, least,
		          most);
	return value;
}
