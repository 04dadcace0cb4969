/* The command line. */
#ifndef KDT_TAP_OPTIONS_H
#define KDT_TAP_OPTIONS_H

#include "common/cli/cli.h"
#include "common/schema/catalog.h"
#include "kdt-tap/connect/link.h"
#include "kdt-tap/options/preset.h"

struct lab_options {
	struct route route;
	double patience;     /* the longest break that is ridden out; INFINITY for --reconnect */
	bool cold;           /* each run needs a phone that has just restarted */
	double settle;       /* seconds between its return and that run; NAN unless given */
	const char *archive; /* or NULL */
	bool to_stdout;
};

enum {
	OPTIONS_MAX_APPS = 64
};

enum task {
	TASK_CAPTURE,
	TASK_LIST,
	TASK_APPS,
	TASK_CHECK,
};

/* Each round launches every app once, and the warm-ups are the first rounds. */
struct plan {
	unsigned runs, warmups, app_count;
	double cooldown, timeout;
	double linger; /* how long an app must outlive its launch */
};

struct options {
	enum task task;
	struct lab_options lab;
	unsigned sources; /* a bit for each enum source_id */
	bool all_sources; /* --check tries them all unasked */
	/* The app to follow, or those to launch, as given: bundle ids or display names. */
	const char *apps[OPTIONS_MAX_APPS];
	unsigned app_count;
	const char *followed; /* that of -a, or NULL */
	bool follows_app;     /* its pid is polled */
	double duration;      /* INFINITY if there is none */
	double poll_seconds;
	bool poll_given;
	json_t *labels;
	const char *marks; /* or NULL */
	bool until_eof;    /* the end of that input finishes the capture */
	int marks_fd;      /* -1 if there is none */
	bool verbose, shows_progress;
	struct trace_choice trace;

	bool launch, suspended;
	struct plan plan;
	const char *until; /* the mark that a launch waits for, or NULL */
	double stay;
};

/* Wrong usage is a message and exit 2. */
void options_parse(struct options *options, int argc, char *argv[]);
void options_free(struct options *options);

/* A new object: the `asked` of a capture. */
json_t *options_asked(const struct options *options);

/* A new array of `apps`. */
json_t *options_apps(const struct options *options);

static inline bool options_want(const struct options *options, enum source_id id)
{
	return options->sources & 1u << id;
}

#endif
