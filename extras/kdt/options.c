#include "extras/kdt/options.h"

#include <string.h>
#include <unistd.h>

#include "common/base/alloc.h"
#include "common/base/out.h"
#include "common/cli/cli.h"

#define TAP "kdt-tap"

static const struct cli_option own_options[] = {
	{ 'o', "archive", "FILE", "where to keep the capture (kdt-DATE-TIME-PID.ndjson.zst)" },
	{ CLI_LONG, "install", "COMMAND",
	  "what ab runs, with a build as its last word (ideviceinstaller install)" },
	{ CLI_LONG, "dry-run", NULL, "print the pipeline, and do not run it" },
	{ 'h', "help", NULL, "show this help; after a command, only its options" },
	{ CLI_LONG, "version", NULL, "show the version" },
	{ 0 },
};

/* The filters' options with which kdt builds its pipelines, and which are not the user's to give.
 */
static const char reserved[] = "pass optional progress tee output launch list apps check baseline "
			       "quiet old-name new-name trend verdict why must-succeed "
			       "until-eof brief no-stacks thin";

/* The options that go to fewer stages than have them. NULL stands for any. */
static const struct restriction {
	const char *name, *programs, *commands;
} restrictions[] = {
	{ "app", "kdt-stats kdt-report", NULL },
	{ "archive", NULL, "launch profile watch ab" },
	{ "install", NULL, "ab" },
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
	if (table->rows)
		return table->rows;
	struct pipeline ask = { 0 };
	if (pipeline_has_program(table->program)) {
		pipeline_add(&ask, table->program, "--help", NULL);
		pipeline_gather(&ask, (struct streams){ STDIN_FILENO, -1, STDERR_FILENO },
		                &table->help);
	}
	buf_add_text(&table->help, "");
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

static const struct cli_option *row_for(const char *form)
{
	const struct cli_option *row = NULL;
	for (size_t i = 0; i < COUNT_OF(tables) && !row; i++)
		row = row_in(&tables[i], form[1] == '-' ? form + 2 : NULL, form[1]);
	if (row == NULL)
		cli_wrong("unknown option %s%s", form,
		          pipeline_has_program(TAP) ? ""
		                                    : ", unless it is one of " TAP
		                                      ", which is not installed");
	return row;
}

/* Reads the option at argv[0]. Returns how many words it took. */
static int read_option(struct invocation *invocation, char *argv[])
{
	const char *word = argv[0];
	size_t size = word[1] == '-' ? strcspn(word, "=") : 2;
	const char *value = word[size] ? word + size + (word[1] == '-') : NULL;
	struct buf form = { 0 };
	buf_add(&form, word, size);
	const struct cli_option *row = row_for(form.data);
	bool takes_next = row->argument && !value;
	if (value && !row->argument)
		cli_wrong("%s takes no value", form.data);
	if (takes_next && !argv[1])
		cli_wrong("%s needs a value", form.data);
	buf_free(&form);
	struct given_option *option = &invocation->options[invocation->option_count++];
	*option = (struct given_option){ .name = row->name, .value = takes_next ? argv[1] : value };
	/* pymobiledevice3 prints an address and its port as two words. */
	const char *next = argv[1 + takes_next];
	if (row->argument && strcmp(row->argument, "HOST:PORT") == 0 && next && *next &&
	    next[strspn(next, "0123456789")] == '\0')
		option->port = next;
	return 1 + takes_next + (option->port != NULL);
}

void invocation_read(struct invocation *invocation, int argc, char *argv[])
{
	*invocation = (struct invocation){ .options = xcalloc((size_t)argc,
		                                              sizeof *invocation->options) };
	bool operands_only = false;
	for (int i = 1; i < argc;) {
		const char *word = argv[i];
		if (!operands_only && strcmp(word, "--") == 0)
			operands_only = true;
		else if (!operands_only && word[0] == '-' && word[1])
			i += read_option(invocation, argv + i) - 1;
		else if (invocation->command)
			words_add(&invocation->operands, word);
		else
			invocation->command = word;
		i++;
	}
}

void invocation_free(struct invocation *invocation)
{
	words_free(&invocation->operands);
	free(invocation->options);
}

const struct given_option *invocation_find(const struct invocation *invocation, const char *name)
{
	for (size_t i = invocation->option_count; i-- > 0;)
		if (strcmp(invocation->options[i].name, name) == 0)
			return &invocation->options[i];
	return NULL;
}

const struct given_option *invocation_take(struct invocation *invocation, const char *name)
{
	for (size_t i = 0; i < invocation->option_count; i++)
		invocation->options[i].kept |= strcmp(invocation->options[i].name, name) == 0;
	return invocation_find(invocation, name);
}

/* An option of kdt's own is no filter's, and one of the tap's is no other stage's. */
static bool reaches(const struct invocation *invocation, const char *name, const char *program)
{
	bool restricted = false;
	for (const struct restriction *rule = restrictions;
	     rule < restrictions + COUNT_OF(restrictions); rule++) {
		if (strcmp(rule->name, name) != 0)
			continue;
		if (rule->commands && invocation->command &&
		    !listed(rule->commands, invocation->command))
			return false;
		if (rule->programs && !listed(rule->programs, program))
			return false;
		restricted = rule->programs != NULL;
	}
	if (row_in(tables, name, 0))
		return table_of(program) == tables;
	if (invocation->uses_phone && !restricted && row_in(table_of(TAP), name, 0))
		return strcmp(program, TAP) == 0;
	return row_in(table_of(program), name, 0) != NULL;
}

bool invocation_wants(const struct invocation *invocation, const char *program)
{
	for (size_t i = 0; i < invocation->option_count; i++)
		if (reaches(invocation, invocation->options[i].name, program))
			return true;
	return invocation_find(invocation, "help") != NULL;
}

void invocation_route(struct invocation *invocation, struct words *stage, const char *names)
{
	struct buf form = { 0 };
	for (size_t i = 0; i < invocation->option_count; i++) {
		struct given_option *option = &invocation->options[i];
		if (option->kept || (names && !listed(names, option->name)) ||
		    !reaches(invocation, option->name, stage->at[0]))
			continue;
		form.size = 0;
		buf_printf(&form, "--%s", option->name);
		words_add(stage, form.data);
		if (option->value)
			words_add(stage, option->value);
		if (option->port)
			words_add(stage, option->port);
		option->routed = true;
	}
	buf_free(&form);
}

void invocation_check_used(const struct invocation *invocation)
{
	for (size_t i = 0; i < invocation->option_count; i++)
		if (!invocation->options[i].kept && !invocation->options[i].routed)
			cli_wrong("--%s does not apply to %s", invocation->options[i].name,
			          invocation->command);
}

static bool has_stage(const struct pipeline *pipeline, const struct option_table *table)
{
	for (size_t i = 0; i < pipeline->count; i++)
		if (strcmp(pipeline->stages[i].at[0], table->program) == 0)
			return true;
	return pipeline->count == 0 || table == tables;
}

/* The first table in which --help lists the option. */
static const struct option_table *home_of(const struct invocation *invocation,
                                          const struct pipeline *pipeline, const char *name)
{
	for (size_t i = 0; i < COUNT_OF(tables); i++)
		if (has_stage(pipeline, &tables[i]) && reaches(invocation, name, tables[i].program))
			return &tables[i];
	return NULL;
}

void invocation_print_options(const struct invocation *invocation, const struct pipeline *pipeline)
{
	for (struct option_table *table = tables; table < tables + COUNT_OF(tables); table++) {
		bool headed = false;
		for (const struct cli_option *row = rows_of(table); row->name; row++) {
			struct cli_option shown = *row;
			if (home_of(invocation, pipeline, row->name) != table)
				continue;
			if (!headed)
				out_printf("\n%s, in %s(1):\n", table->heading, table->program);
			headed = true;
			if (row->key < CLI_LONG &&
			    strcmp(row_for((char[]){ '-', (char)row->key, 0 })->name, row->name) !=
			            0)
				shown.key = CLI_LONG;
			cli_describe(&shown);
		}
	}
}
