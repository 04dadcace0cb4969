/* Options from one table, which also gives --help. Wrong usage is a message and exit 2. */
#ifndef KDT_CLI_H
#define KDT_CLI_H

#include <stdint.h>

#include "common/base/status.h"

/* Keys from here up belong to options with no short form. */
enum {
	CLI_LONG = 256
};

struct cli_option {
	int key; /* the short form's letter, or CLI_LONG and up */
	const char *name;
	const char *argument; /* its name in --help; NULL if the option takes none */
	const char *help;
};

struct cli {
	const char *program;
	const char *usage;                /* what follows the program's name */
	const char *summary;              /* one sentence */
	const struct cli_option *options; /* ends with { 0 }; --help and --version are built in */
};

/*
 * Sets the process up: its name in messages, jansson's allocator, and write errors in place of
 * SIGPIPE and SIGXFSZ. The first cli_next() calls it.
 */
void cli_setup(const char *program);

/*
 * Returns the next option's key, with its argument in getopt's `optarg`; or -1, with the operands
 * from `optind` on.
 */
int cli_next(const struct cli *cli, int argc, char *argv[]);

/* Every program has this option, with which kdt tries a stage before it runs any. */
#define CLI_CHECK_OPTIONS "check-options"

/* Call it once the options are known to be good. It exits if only that was asked. */
void cli_options_done(void);

/* Prints a row as --help does. */
void cli_describe(const struct cli_option *option);

/* The reverse: a new table of the rows in a program's --help. They point into `text`. */
struct cli_option *cli_read_help(char *text);

_Noreturn void cli_wrong(const char *format, ...) PRINTF_LIKE(1, 2);

/* The argument of the option that cli_next just returned, checked against a range. */
int64_t cli_integer(int64_t least, int64_t most);
double cli_real(double least, double most);

/* The same for the value of any option. */
int64_t cli_integer_of(const char *name, const char *text, int64_t least, int64_t most);

#endif
