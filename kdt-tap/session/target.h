/* The apps of -a or --launch, followed through their restarts. It only asks, and never waits. */
#ifndef KDT_TAP_TARGET_H
#define KDT_TAP_TARGET_H

#include "kdt-tap/session/source.h"

#define FIND_PID "processIdentifierForBundleIdentifier:"
#define LIST_APPS "installedApplicationsMatching:registerUpdateToken:"

struct app {
	char *id;        /* as the user gave it, unless that was a display name */
	json_t *entry;   /* in the phone's list of apps; or NULL */
	struct buf hint; /* for a message, if it is not listed: the nearest ids; or empty */
	int32_t pid;     /* 0 while it is not running */
	unsigned processes;
};

/* The phone's list of installed apps, as last asked for. */
struct app_list {
	struct target *target;
	int32_t channel; /* 0 until it is open */
	bool answered;
	json_t *answer; /* or NULL */
};

struct target {
	/* The session's. */
	const struct options *options;
	struct capture_writer *writer;
	struct client *client;
	struct source *sources;
	int32_t info_channel;

	int32_t control_channel; /* 0 until it is open */
	struct app_list list;
	struct app apps[OPTIONS_MAX_APPS];
	unsigned count;
	struct app *app;      /* the one that is followed now; NULL without any */
	bool announced;       /* the last `target` record was about that one */
	double asked, due;    /* the last poll and the next; 0 if it is not polled */
	double owed_since;    /* no poll has told the pid since then; 0 if the last one did */
	int32_t previous_pid; /* before a break, until the first `target` after it; or 0 */
	int32_t new_pid;      /* its path was asked for since the last poll; or 0 */
	double list_due;      /* when the app is looked up again; 0 for never */
};

void app_free(struct app *app);
void target_free(struct target *target);

/* Follows another of the apps. The next target_note announces it. */
void target_select(struct target *target, unsigned index);

/* Call it again by `due`, unless that is 0. */
void target_run_timer(struct target *target, double now);

/* Takes the pid that the app has now, and writes a `target` if that has changed. */
void target_note(struct target *target, int32_t pid);

/* Writes a `target` which says that we are about to end the process. */
void target_note_kill(struct target *target);

/* Replaces the app's entry, which is borrowed and may be NULL, and writes a `target` likewise. */
void target_set_entry(struct target *target, struct app *app, json_t *entry);

/* Asks for the entry of that app, or with NULL for all. */
void target_ask_list(struct target *target, const char *id);

#endif
