/* The time that each function, image and wait took in each run of a comparison. */
#ifndef KDT_STATS_LEDGER_H
#define KDT_STATS_LEDGER_H

#include "extras/kdt-stats/blame/profile.h"
#include "extras/kdt-stats/math/permute.h"

/* The usable runs of one side, oldest first. One that has no profile is NULL. */
struct blame_runs {
	const struct run_profile **runs;
	size_t count;
};

/* One thing that may have grown, matched across the builds. */
struct blame_account {
	double *ms;    /* by run, with its callees; NaN where it is unknown. NULL for a trifle */
	double run_ms; /* while the ledger is opened: in the run being read */
	uint32_t last_entry; /* that was added, plus one, so that a recursion counts once */
	store_ref image;     /* or the item of `why` */
	uint8_t large_runs;
	uint8_t kind;
	bool sampled;
	bool whole_image; /* it stands for the functions of its image that cannot be matched */
	bool on_side[2];  /* old first */
	bool at_least;    /* on the old side a list was too short to show it */
};

/* Its frame stays in the store, since a big app has millions. */
struct posting {
	uint32_t account, frame;
};

/* A cost, with the account of each of its frames, innermost first. */
struct ledger_entry {
	struct cost cost;
	store_ref ref;
	struct posting *postings;
	size_t count, run;
	uint64_t library; /* the key of the image of cost.beneath */
};

struct ledger {
	const struct profiles *profiles;
	const struct run_profile *runs[PERMUTE_MAX_RUNS]; /* the old ones first */
	bool has_stacks[PERMUTE_MAX_RUNS]; /* they show its time, so a function with none took none
	                                    */
	/* Of each phase, and then the total. That of a run of metrics is the time in its stacks. */
	double ms[PHASE_COUNT + 1][PERMUTE_MAX_RUNS];
	size_t old, count;
	bool has_evidence;            /* of some kind that both sides recorded */
	bool by_image;                /* functions could not be matched, for want of symbols */
	double least_ms;              /* less growth is not worth anyone's time */
	struct ledger_entry *entries; /* by run */
	size_t entry_count, entry_capacity;
	struct blame_account *accounts;
	size_t account_count, account_capacity;
};

/* It takes the latest 50 runs of each side. */
void ledger_open(struct ledger *ledger, const struct profiles *profiles, struct blame_runs old,
                 struct blame_runs new);
void ledger_close(struct ledger *ledger);

struct cost_frame ledger_frame(const struct ledger *ledger, const struct ledger_entry *entry,
                               const struct posting *posting);

#endif
