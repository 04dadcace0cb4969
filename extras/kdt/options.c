#include "extras/kdt/options.h"

#include <string.h>

#include "common/base/out.h"
#include "common/cli/cli.h"

#define TAP "kdt-tap"

static const struct cli_option own_options[] = {
	{ 'o', "archive", "FILE", "where to keep the capture (kdt-DATE-TIME-PID.ndjson.zst)" },
	{ CLI_LONG, "install", "COMMAND",
	  "what ab runs, with a build as its last word (ideviceinstaller install)" },
	{ CLI_LONG, "install-timeout", "SECONDS", "how long one install may take (600)" },
	{ CLI_LONG, "dry-run", NULL, "print the pipeline, and do not run it" },
	{ 'h', "help", NULL, "show this help; after a command, only its options" },
	{ CLI_LONG, "version", NULL, "show the version" },
	{ 0 },
};

/* The filters' options with which kdt builds its pipelines. They are not the user's to give. */
static const char reserved[] = "pass optional progress tee output launch list apps check baseline "
			       "quiet old-name new-name trend verdict why must-succeed "
			       "until-eof brief no-stacks thin";

/* The options that go to fewer stages than have them: to some programs, or in some commands. */
static const struct restriction {
	const char *name, *programs, *commands;
} restrictions[] = {
	{ "app", "kdt-stats kdt-report", NULL },
	{ "archive", NULL, "launch profile watch ab" },
	{ "install", NULL, "ab" },
	{ "install-timeout", NULL, "ab" },
	{ "duration", NULL, "check launch profile watch" },
	{ "on", NULL, "compare trend ab" },
	{ "compare", NULL, "compare" },
	{ "since", NULL, "trend" },
};

/* A short option has the meaning that it has in the first of these. */
static struct option_table {
	const char *program, *heading;
	const struct cli_option *rows; /* NULL until they are needed */
	struct buf help;               /* the rows point into it */
} tables[] = {
	{ .program = "kdt", .heading = "Of kdt itself", .rows = own_options },
	{ .program = "kdt-report", .heading = "The report" },
	{ .program = "kdt-stats", .heading = "Verdicts" },
	{ .program = "kdt-stacks", .heading = "Names of functions" },
	{ .program = TAP, .heading = "Recording" },
	{ .program = "kdt-decode", .heading = "Reading" },
	{ .program = "kdt-phases", .heading = "Launches" },
	{ .program = "kdt-frames", .heading = "Frames" },
	{ .program = "kdt-rate", .heading = "Rates" },
	{ .program = "kdt-gpu", .heading = "The GPU" },
	{ .program = "kdt-life", .heading = "Lifecycle" },
	{ .program = "kdt-spans", .heading = "Calls and signposts" },
};

/* Whether a list of words with spaces between them has this one. */
static bool listed(const char *list, const char *word)
{
	size_t size = strlen(word);
	for (const char *at = list; size && (at = strstr(at, word)) != NULL; at += size)
		if ((at == list || at[-1] == ' ') && (at[size] == ' ' || at[size] == '\0'))
			return true;
	return false;
}

/* A program that is not installed has none. */
static const struct cli_option *rows_of(struct option_table *table)
{
	struct pipeline ask = { 0 };
	if (table->rows)
		return table->rows;
	if (pipeline_has_program(table->program)) {
		struct words *stage = pipeline_add(&ask);
		words_add(stage, "%s", table->program);
		words_add(stage, "--help");
	}
	pipeline_run(&ask, (struct streams){ 0, STREAM_GATHERED, 2 }, &table->help);
	return table->rows = cli_read_help(table->help.data);
}

/* By its long name, or by its letter if that is NULL. */
static const struct cli_option *row_in(struct option_table *table, const char *name, int letter)
{
	for (const struct cli_option *row = rows_of(table); row->name; row++)
		if ((name ? strcmp(row->name, name) == 0 : row->key == letter) &&
		    !listed(reserved, row->name))
			return row;
	return NULL;
}

static struct option_table *table_of(const char *program)
{
	struct option_table *table = tables;
	while (strcmp(table->program, program) != 0)
		table++;
	return table;
}

static const struct cli_option *row_for(const char *name, int letter)
{
	const struct cli_option *row = NULL;
	for (size_t i = 0; i < COUNT_OF(tables) && !row; i++)
		row = row_in(&tables[i], name, letter);
	return row;
}

/* Reads the option at argv[0]. Returns the last word that it took. */
static char **read_option(struct job *job, char **argv)
{
	const char *word = *argv;
	bool is_long = word[1] == '-';
	int size = is_long ? (int)strcspn(word, "=") : 2;
	const char *form = words_add(&job->texts, "%.*s", size, word);
	const struct cli_option *row = row_for(is_long ? form + 2 : NULL, word[1]);
	if (row == NULL)
		cli_wrong("unknown option %s%s", form,
		          pipeline_has_program(TAP) ? ""
		                                    : ", unless it is one of " TAP
		                                      ", which is not installed");
	struct given_option option = { row->name,
		                       .value = word[size] ? word + size + is_long : NULL };
	if (option.value && !row->argument)
		cli_wrong("%s takes no value", form);
	if (row->argument && !option.value && (option.value = *++argv) == NULL)
		cli_wrong("%s needs a value", form);
	/* pymobiledevice3 prints an address and its port as two words. */
	if (row->argument && strcmp(row->argument, "HOST:PORT") == 0 && argv[1] && *argv[1] &&
	    argv[1][strspn(argv[1], "0123456789")] == '\0')
		option.port = *++argv;
	list_add(&job->options, option);
	return argv;
}

void options_read(struct job *job, char **argv)
{
	bool operands_only = false;
	while (*++argv) {
		const char *word = *argv;
		if (!operands_only && strcmp(word, "--") == 0)
			operands_only = true;
		else if (!operands_only && word[0] == '-' && word[1])
			argv = read_option(job, argv);
		else if (job->command)
			words_add(&job->operands, "%s", word);
		else
			job->command = word;
	}
}

const char *given(const struct job *job, const char *name)
{
	const char *value = NULL;
	list_foreach(const struct given_option, option, &job->options)
		if (strcmp(option->name, name) == 0)
			value = option->value ? option->value : "";
	return value;
}

const char *option_take(struct job *job, const char *name)
{
	list_foreach(struct given_option, option, &job->options)
		option->kept |= strcmp(option->name, name) == 0;
	return given(job, name);
}

/* An option of kdt's own is no filter's, and one of the tap's is no other stage's. */
static bool reaches(const struct job *job, const char *name, const char *program)
{
	array_foreach(const struct restriction, rule, restrictions, COUNT_OF(restrictions)) {
		if (strcmp(rule->name, name) != 0)
			continue;
		if (rule->programs)
			return listed(rule->programs, program) &&
			       row_in(table_of(program), name, 0);
		if (job->command && !listed(rule->commands, job->command))
			return false;
	}
	if (row_in(tables, name, 0))
		return table_of(program) == tables;
	if (job->uses_phone && row_in(table_of(TAP), name, 0))
		return strcmp(program, TAP) == 0;
	return row_in(table_of(program), name, 0) != NULL;
}

bool options_reach(const struct job *job, const char *program)
{
	list_foreach(const struct given_option, option, &job->options)
		if (reaches(job, option->name, program))
			return true;
	return given(job, "help") != NULL;
}

void options_route(struct job *job, struct words *stage, const char *names)
{
	list_foreach(struct given_option, option, &job->options) {
		if (option->kept || (names && !listed(names, option->name)) ||
		    !reaches(job, option->name, stage->at[0]))
			continue;
		words_add(stage, "--%s", option->name);
		if (option->value)
			words_add(stage, "%s", option->value);
		if (option->port)
			words_add(stage, "%s", option->port);
		option->routed = true;
	}
}

static bool has_stage(const struct pipeline *pipeline, const struct option_table *table)
{
	array_foreach(const struct stage, stage, pipeline->stages, pipeline->count)
		if (strcmp(stage->words.at[0], table->program) == 0)
			return true;
	return pipeline->count == 0 || table == tables;
}

/* The first table in which --help lists the option. */
static const struct option_table *home_of(const struct job *job, const char *name)
{
	array_foreach(const struct option_table, table, tables, COUNT_OF(tables))
		if (has_stage(&job->pipeline, table) && reaches(job, name, table->program))
			return table;
	return NULL;
}

void options_print(const struct job *job)
{
	array_foreach(struct option_table, table, tables, COUNT_OF(tables)) {
		bool headed = false;
		for (const struct cli_option *row = rows_of(table); row->name; row++) {
			struct cli_option shown = *row;
			if (home_of(job, row->name) != table)
				continue;
			if (!headed)
				out_printf("\n%s, in %s(1):\n", table->heading, table->program);
			headed = true;
			if (row->key < CLI_LONG &&
			    strcmp(row_for(NULL, row->key)->name, row->name) != 0)
				shown.key = CLI_LONG;
			cli_describe(&shown);
		}
	}
}
