/* The time that each function, image and wait took in each run of a comparison. */
#ifndef KDT_STATS_LEDGER_H
#define KDT_STATS_LEDGER_H

#include "extras/kdt-stats/blame/profile.h"
#include "extras/kdt-stats/groups.h"
#include "extras/kdt-stats/math/permute.h"

/* One thing that may have grown, matched across the builds. */
struct account {
	enum blame_kind kind;
	bool sampled;
	bool whole_image; /* it stands for the functions of its image that cannot be matched */
	bool on_old_side;
	bool at_least;           /* on the old side a list was too short to show it */
	const struct cost *last; /* that was added, so that a recursion counts once */
	double shift, p;         /* for the caller */
	double ms[];             /* by run, with its callees; NaN where it is unknown */
};

struct ledger {
	const struct profile *runs[PERMUTE_MAX_RUNS]; /* the old ones first */
	size_t old, count;
	double totals[PERMUTE_MAX_RUNS];
	struct account **accounts;
	size_t account_count, account_capacity;
	struct map index;
	struct map images;    /* to how well each side names its functions */
	struct map builds[2]; /* by side, the set of UUIDs that have unnamed functions */
};

/* It takes the latest runs of each side that have a usable total and a profile. */
void ledger_open(struct ledger *ledger, struct pair pair);
void ledger_close(struct ledger *ledger);

/* The account of a node of that cost; NULL if its run was not counted. */
struct account *ledger_account(const struct ledger *ledger, const struct cost *cost,
                               const struct node *node);

/* Whether the cost of that run was counted. */
bool ledger_counts(const struct ledger *ledger, size_t run, const struct cost *cost);

#endif
