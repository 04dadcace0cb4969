/* One launch: what the tracker found, what measure.c makes of that, and its record. */
#ifndef KDT_PHASES_LAUNCH_H
#define KDT_PHASES_LAUNCH_H

#include "common/cli/filter.h"
#include "common/kdebug/boundary.h"
#include "common/schema/record.h"
#include "kdt-phases/context.h"

/* A process that has sent boundaries. A thread that was never bound stands for its own. */
struct traced_process {
	uint64_t key;      /* its process_key() */
	int32_t pid;       /* or NO_PID */
	char *name;        /* or NULL */
	uint64_t name_tid; /* the thread that gave the name */
	struct boundary_log log;
	uint64_t last_ticks;
	double host_time; /* when its first boundary came; NAN if unknown */
	bool is_launch;   /* it has sent an event that only a launch sends */
	bool exited;
	/* An unpaired commit shows loss in the first frame, even with no gap. */
	struct commits {
		uint64_t tid; /* the thread that made it a launch; no other counts */
		enum {
			COMMITS_BEFORE_FRAME,
			COMMITS_IN_FRAME, /* until every commit begun since has ended */
			COMMITS_AFTER_FRAME,
		} stage;
		uint32_t open;
		bool has_begun, last_began, lone_end;
	} commits;
	/* Outside windows: */
	bool window_lost; /* it began after damage, where a window may have opened */
	bool pid_reused;  /* so only an exec can vouch for its name */
	bool has_frame, reported;
	uint64_t main_thread; /* of a reported launch */
	uint64_t due_ticks;   /* when to report it, by the trace's clock */
	double due_mono;      /* and by the host's; NAN if unknown */
};

/* That of its log, or else the last thread to send a dyld marker; 0 if there is none. */
static inline uint64_t process_main_thread(const struct traced_process *process)
{
	uint64_t tid = boundary_log_main_thread(&process->log);
	return tid ? tid : boundary_log_last_thread(&process->log, BOUNDARY_DYLD);
}

/* A controlled launch, from its `open` record on. */
struct launch_window {
	json_t *open;         /* NULL outside a window */
	uint64_t ticks;       /* 0 if unknown */
	uint64_t before;      /* the time of the last record before it */
	struct interval seen; /* the times of its earliest and latest records */
	struct stream_counts counts;
	bool lost_lines; /* any of them may have been its close, or the next one's open */
};

/* A launch's figures are its phases, and then its total. */
enum {
	FIGURE_TOTAL = PHASE_COUNT,
	FIGURE_COUNT,
};

struct phase_ends {
	enum boundary begin, end;
};
extern const struct phase_ends phase_ends[FIGURE_COUNT];

struct phase_figure {
	enum quality quality;
	enum launch_reason reason; /* none for a candidate */
	bool loss_overlap;
	const struct boundary_event *begin; /* NULL if it was not seen */
	LIST(struct interval) pieces;       /* the value is their sum */
};

struct measured_launch {
	const struct capture_context *around;
	const struct traced_process *process; /* with an empty log, if a window found nothing */
	struct launch_window window;          /* all 0 if it has none */
	const json_t *close;                  /* its window's, even if that never opened; or NULL */
	const json_t *target;                 /* of its app, or NULL */
	bool damaged_window;

	/* launch_measure() fills in the rest. */
	struct timebase timebase;
	bool controlled;   /* it was opened on request, so a pause is the app's own */
	bool loss_checked; /* false for a bundle, and for records that were picked out by hand */
	uint64_t main_thread;
	uint64_t last_commit;         /* when the main thread last ended one; 0 if never */
	struct boundary_log timeline; /* the boundaries that count, with no exec and no stray end */
	struct boundary_event exec;   /* the main thread's */
	const struct boundary_event *first[BOUNDARY_COUNT]; /* of each kind, among those */
	bool stray[PHASE_COUNT];
	struct process_rows *rows; /* Instruments' own answers, or NULL */
	struct phase_figure by_events[FIGURE_COUNT], by_rows[FIGURE_COUNT];
	bool by_instruments;                /* which of the two counts */
	const struct phase_figure *figures; /* that one */
	bool start_known;       /* its first dyld marker was seen, and is not in doubt */
	struct interval extent; /* from its first boundary to its first frame, or the last seen */
};

static inline bool figure_has_value(const struct phase_figure *figure)
{
	return figure->quality == QUALITY_PARTIAL || figure->quality == QUALITY_CANDIDATE;
}

/* Its value, and the part of that which lies between two times. */
uint64_t figure_ticks(const struct phase_figure *figure);
uint64_t figure_shared(const struct phase_figure *figure, struct interval ticks);

/* Whether every required phase has a value. */
bool required_measured(const struct phase_figure figures[]);

/* The time of the last boundary seen, or else the earliest that the launch can have. */
uint64_t launch_latest(const struct measured_launch *launch);

void launch_measure(struct measured_launch *launch);
void launch_free(struct measured_launch *launch);

/* What the options ask for, and what has been written so far. */
struct launch_output {
	const char *app, *process; /* NULL for any */
	bool audit, explains, told_timebase;
	uint64_t written, unnamed;
	uint64_t failed, succeeded; /* of those in windows; a warm-up is no success */
};

/* Writes its record, if it is selected. `why` is NULL without --why. */
struct why;
void launch_write(struct launch_output *output, const struct measured_launch *launch,
                  const struct why *why);

/* Runs the filter over the files, and writes each launch in them. */
void tracker_run(struct filter *filter, struct launch_output *output, int count,
                 char *const paths[]);

#endif
