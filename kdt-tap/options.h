/* The command line, and from it what the phone is asked to trace. */
#ifndef KDT_TAP_OPTIONS_H
#define KDT_TAP_OPTIONS_H

#include "common/schema/catalog.h"
#include "kdt-tap/connect/link.h"

enum {
	OPTIONS_MAX_APPS = 64
};

enum task {
	TASK_CAPTURE,
	TASK_LIST,
	TASK_APPS,
	TASK_CHECK,
};

struct preset {
	const char *name;
	/* Samples of threads also make the phone record its scheduler. */
	enum {
		SAMPLE_NOTHING,
		SAMPLE_THREADS,
		SAMPLE_STACKS
	} sampling;
	bool deferred, timer;
	uint32_t filter[20]; /* ends with 0 */
};

/* Any member may be NULL or 0. */
struct trace_choice {
	const struct preset *preset;
	json_t *classes; /* an array of filter values, beside the preset's own */
	json_t *config;  /* in place of both */
	json_int_t buffer_bytes;
	double interval_ms;
	bool stacks;              /* timer samples of one app, for a preset that has none */
	bool launches, signposts; /* these must be recorded, whatever the preset */
};

/* Each round launches every app once, and the warm-ups are the first rounds. */
struct plan {
	unsigned runs, warmups, app_count;
	double cooldown, timeout;
	double linger; /* how long an app must outlive its launch */
};

/* Times are in seconds. */
struct options {
	enum task task;
	struct route route;
	double patience;     /* the longest break that is ridden out; INFINITY for --reconnect */
	const char *archive; /* or NULL */
	bool to_stdout, verbose, shows_progress;

	unsigned sources; /* a bit for each enum source_id */
	bool all_sources; /* --check tries them all unasked */
	struct trace_choice trace;
	json_t *apps;     /* the app to follow, or those to launch: bundle ids or display names */
	bool follows_app; /* its pid is polled */
	double duration;  /* INFINITY if there is none */
	double poll_seconds;
	bool poll_given;
	json_t *labels;
	int marks_fd;   /* -1 if there is none */
	bool until_eof; /* the end of that input finishes the capture */

	bool launch, suspended;
	struct plan plan;
	const char *until; /* the mark that a launch waits for, or NULL */
	double stay;
	bool cold;     /* each run needs a phone that has just restarted */
	double settle; /* between its return and that run */
};

/* Wrong usage is a message and exit 2. */
const struct options *options_parse(int argc, char *argv[]);

static inline bool options_want(const struct options *options, enum source_id id)
{
	return options->sources & 1u << id;
}

/* preset.c. NULL if there is none. */
const struct preset *preset_named(const char *name);

/* The filter value for a class (8 bits) or a subclass (16 bits). A larger number is itself. */
uint32_t preset_filter(uint32_t number);

/* A new dictionary. With `stacks`, only that process is sampled, or with 0 every one. */
json_t *preset_config(const struct trace_choice *choice, int32_t pid);

#endif
