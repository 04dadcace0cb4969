/*
 * What grew between two builds. profile.c keeps where the main thread's time went in each run, in
 * a temporary file. ledger.c matches that across the builds, and blame.c explains the growth.
 */
#ifndef KDT_STATS_BLAME_H
#define KDT_STATS_BLAME_H

#include "common/base/list.h"
#include "common/engine/store.h"
#include "common/schema/phase.h"
#include "common/schema/stack.h"
#include "extras/kdt-stats/math/inference.h"

enum {
	BLAME_MAX_RUNS = PERMUTE_MAX_RUNS / 2, /* of a side */
	PART_TOTAL = PHASE_COUNT,              /* the parts of a run are its phases, and this */
};

/* A kind of evidence. All but stacks are lists in `why`. */
enum evidence_kind {
	EVIDENCE_STACKS,
	EVIDENCE_INITIALIZERS,
	EVIDENCE_LOADS,
	EVIDENCE_DLOPENS,
	EVIDENCE_WAITS,
	EVIDENCE_COUNT,
};

/* The place of something in the store; 0 is none. */
typedef uint32_t store_ref;

enum culprit_text {
	CULPRIT_NAME,
	CULPRIT_IMAGE,
	CULPRIT_FILE,
	CULPRIT_ALIASES,
	CULPRIT_WOKEN_BY,
	CULPRIT_TEXT_COUNT,
};

/* A function, an image or an item of `why`. */
struct culprit {
	uint64_t key; /* the same in every build */
	store_ref texts;
	uint8_t naming;  /* enum code_naming */
	bool is_callers; /* a piece that the compiler made, which counts as its caller */
};

/* What the store has before a culprit's texts. */
struct texts_head {
	uint64_t name, build; /* for an image, the keys of these */
	uint64_t size;
};

struct cost_frame {
	struct culprit function;
	store_ref image;
	uint32_t line;
};

/* Time in one stack, or in one item of `why`. Its frames, the app's alone, follow it. */
struct cost {
	uint64_t fingerprint;
	double ms;
	store_ref previous;        /* of the same run */
	struct cost_frame beneath; /* the innermost frame, if that is the system's */
	uint32_t frame_count, named_count;
	uint8_t evidence;
	uint8_t phase; /* PART_TOTAL if it is in none */
	bool is_wait;
};

struct run_profile {
	json_t *capture_id;
	uint64_t start_ticks;
	uint64_t pass;             /* its sceneNumber; 0 unless it is a pass through a scene */
	double ms[PART_TOTAL + 1]; /* NaN if unknown */
	struct why_list {
		double unlisted_ms; /* what an item that it lacks may have taken; NaN if unknown */
		bool named, nameless; /* it has such items */
	} lists[EVIDENCE_COUNT];
	double seconds; /* how long a run of metrics lasted; NaN for a launch */
	store_ref last_cost;
	bool lossy; /* some of its stacks were lost */
	bool has_any_stack, closed;
};

typedef LIST(struct culprit) culprit_list;

/* { 0 } has none, and takes only the stacks of launches. */
struct profiles {
	bool of_metrics;   /* it takes those of a running app too */
	const char *scene; /* then each pass through this is a run; or NULL, and each capture is */
	struct map apps;   /* by capture and pid: a hash of the app that is followed */
	LIST(struct run_profile *) all;
	struct map by_run;
	struct store store;
	bool overflowed; /* the store is full, so later runs have no stacks */
	struct stack_reader reader;
	culprit_list functions, images; /* by the reader's numbers */
	struct buf scratch;
};

/* Begins the profile of a run, which takes the stacks of that launch from now on. May be NULL. */
struct run_profile *profiles_add_launch(struct profiles *self, const json_t *launch, bool baseline);

/* For a launch that is no run. If it came before with stacks, those that follow are copies. */
void profiles_skip_launch(struct profiles *self, const json_t *launch, bool baseline);

/* Takes a `target` record of that capture, which says whose the stacks of its pid are. */
void profiles_note_target(struct profiles *self, const json_t *target, const json_t *capture);

/* The profile of an app's run of metrics, or NULL. `pass` is its sceneNumber, or 0. */
struct run_profile *profiles_of_pass(struct profiles *self, const json_t *origin, uint32_t pass,
                                     bool baseline, double seconds);

/* Returns whether the stack counts: it is of a launch that has no gap, or of a chosen pass. */
bool profiles_add_stack(struct profiles *self, const struct record *stack, bool baseline);

/* Gives back the memory that only serves to read stacks fast. */
void profiles_rest(struct profiles *self);
void profiles_free(struct profiles *self);

/* Reads what is stored there, less the first `skip` bytes. With no place, it gives zeros. */
void profiles_read(const struct profiles *self, store_ref ref, size_t skip, void *to, size_t size);

/* A new string, or null if it is unknown. */
json_t *profiles_text(const struct profiles *self, store_ref culprit, enum culprit_text which);

/* The usable runs of one side, with NULL for the rest. */
struct blame_side {
	const struct run_profile *runs[BLAME_MAX_RUNS];
};

/* One thing that may have grown, matched across the builds. */
struct blame_account {
	double *ms;    /* by run, with its callees; NaN where it is unknown. NULL for a trifle */
	double run_ms; /* while the ledger is opened: in the run being read */
	uint32_t last_entry; /* likewise, plus one */
	store_ref image;     /* or the item of `why` */
	uint8_t large_runs;
	uint8_t evidence;
	bool is_wait;
	bool whole_image; /* it stands for the functions of its image that cannot be matched */
	bool on_side[2];  /* old first */
	bool at_least;    /* on the old side a list was too short to show it */
};

/* Its frame stays in the store, since a big app has millions. */
struct posting {
	uint32_t account;
	uint32_t frame : 31;
	uint32_t recurs : 1; /* an inner frame has the same account, so this adds no time */
};

/* A cost, with the account of each of its frames, innermost first. */
struct ledger_entry {
	struct cost cost;
	store_ref ref;
	struct posting *postings;
	size_t count, run;
	uint64_t library; /* the key of the image of cost.beneath */
};

/* The time that each function, image and wait took in each run of a comparison. */
struct ledger {
	const struct profiles *profiles;
	const struct run_profile *runs[PERMUTE_MAX_RUNS]; /* the old ones first */
	size_t old, count;
	/* A run has that evidence, so what it does not show took no time. */
	bool known[EVIDENCE_COUNT][PERMUTE_MAX_RUNS];
	bool comparable[EVIDENCE_COUNT]; /* both sides have it */
	/* The total of a run of metrics is the time in its stacks. */
	double ms[PART_TOTAL + 1][PERMUTE_MAX_RUNS];
	bool by_image;                     /* functions could not be matched, for want of symbols */
	double least_ms;                   /* less growth is not worth anyone's time */
	LIST(struct ledger_entry) entries; /* by run */
	LIST(struct blame_account) accounts;
};

/* Returns whether the sides have any evidence in common. */
bool ledger_open(struct ledger *ledger, const struct profiles *profiles,
                 const struct blame_side *old, const struct blame_side *new);
void ledger_close(struct ledger *ledger);

/* Fills a row with 0 for the runs that have that evidence, and NaN for the others. */
void ledger_clear_row(const struct ledger *ledger, enum evidence_kind evidence, double *ms);

/*
 * Sets the result's `blame`, `credit` and `blameBy`, and in its `old` and `new`, if it has them,
 * the `launches` whose stacks were used. Returns as ledger_open does.
 */
bool blame_between(json_t *result, const struct profiles *profiles, struct blame_side old,
                   struct blame_side new);

#endif
