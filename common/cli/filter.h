/*
 * The one runner of every filter. It owns the input, the shared options, the start and end of each
 * capture, and the passing on of records; a program gives it a handler for each type that it reads.
 */
#ifndef KDT_FILTER_H
#define KDT_FILTER_H

#include "common/cli/cli.h"
#include "common/cli/input.h"
#include "common/kdebug/threads.h"
#include "common/schema/integrity.h"

/* Rows for a program's table of options. filter_option() acts on them. */
#define FILTER_PASS_OPTION \
	{ \
		'p', "pass", NULL, "pass the input on too, so that filters chain" \
	}
#define FILTER_THIN_OPTION \
	{ \
		FILTER_KEY_THIN, "thin", NULL, \
			"as -p, but of the kdebug records pass only the thermal ones" \
	}
#define FILTER_OPTIONAL_OPTION \
	{ \
		FILTER_KEY_OPTIONAL, "optional", NULL, \
			"input that has nothing for this filter is no fault" \
	}
#define FILTER_HOLD_OPTION \
	{ \
		FILTER_KEY_HOLD, "hold", "SECONDS", \
			"how long a record waits for its thread's binding (15)" \
	}
#define FILTER_TIMEBASE_OPTION \
	{ \
		FILTER_KEY_TIMEBASE, "timebase", "N/D", \
			"nanoseconds per tick, for input that has no clock" \
	}
#define FILTER_NO_TIMEBASE \
	"the input has no timebase, so no time can be given; add --timebase N/D (iPhones have " \
	"125/3)"
#define FILTER_PROGRESS_OPTION \
	{ \
		FILTER_KEY_PROGRESS, "progress", NULL, \
			"show how much has been read, on a terminal" \
	}

enum {
	FILTER_KEY_HOLD = 4 * CLI_LONG,
	FILTER_KEY_TIMEBASE,
	FILTER_KEY_PROGRESS,
	FILTER_KEY_OPTIONAL,
	FILTER_KEY_THIN,
};

/* What the runner writes on, before the program's handler sees it. */
enum passing {
	PASS_TROUBLE, /* those that trouble_note asks for */
	PASS_ALL,     /* -p */
	PASS_NOTHING, /* the program writes the whole of its output */
};

typedef void record_handler(void *context, const struct record *record);

/* Every callback may be NULL. Their arguments are borrowed. */
struct filter {
	void *context;
	/* `capture` below has noted the record before either of these two gets it. */
	record_handler *on[RECORD_TYPE_COUNT];
	/* A result comes with no `json` if it has no handler above, or if this is set for it. */
	bool as_text[RECORD_TYPE_COUNT];
	bool rewrites[RECORD_TYPE_COUNT]; /* its handler writes such a record on, and -p does not */
	record_handler *on_any;           /* every record but an event, after its own handler */
	/* `owner` is NULL if it is unknown, and unless the filter `attributes`. */
	void (*event)(void *context, const struct event_line *line, struct owner *owner);
	/*
	 * The capture is over: write what is pending, and forget its state. Called before each
	 * `capture` and `end` is passed on or handled, and at the end of input. An `end` has been
	 * noted by then, since its time belongs to the capture.
	 */
	void (*finish)(void *context);
	record_handler *before_end;  /* sees the `end` before that */
	void (*idle)(void *context); /* as in struct reader */
	struct binary_input binary;
	bool attributes; /* each event waits for its owner, and the stream keeps its order */
	enum passing passing;
	bool last; /* it ends a pipeline, so a record that it does not know reaches nobody */

	/* The runner's own. Programs may read the first three. */
	struct capture capture;
	struct outcome outcome;
	bool optional;
	struct trouble trouble;
	struct attribution attribution;
	bool hold_given, shows_progress, thin;
	struct omitted {
		uint64_t count, first_ticks, last_ticks;
	} omitted; /* the events of this capture that --thin has not passed on */
	struct stage_check {
		bool has_decoded, told, told_unknown;
	} stage;
};

/* As cli_next, less the options above. */
int filter_option(struct filter *filter, const struct cli *cli, int argc, char *argv[]);

/* Reads the files, or stdin if there are none. It may be called again, and `outcome` adds up. */
void filter_run(struct filter *filter, int count, char *const paths[]);

#endif
