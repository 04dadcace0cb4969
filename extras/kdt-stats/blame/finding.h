/* Shares the growth between two sides out among the accounts that explain it. No I/O. */
#ifndef KDT_STATS_FINDING_H
#define KDT_STATS_FINDING_H

#include "extras/kdt-stats/blame/ledger.h"

enum {
	MAX_FINDINGS = 10,
	MAX_CALLERS = 8,
};

struct finding {
	const struct blame_account *account;
	double shift; /* less what other findings explain */
	double p;
	bool at_least; /* the shift is a lower bound */
	uint8_t phase; /* in which it grew most */
	/* Where it grew most: a posting, and the entry that has its callers. */
	const struct ledger_entry *entry;
	const struct posting *posting;
	struct cost_frame beneath; /* the system's code in which it grew most; or zeros */
	store_ref waker;           /* the item of `why` that shows the same wait; or 0 */
};

/* Whether the total or any phase did. */
bool anything_shrank(const struct ledger *ledger);

/* The best explanation first. Returns their number. */
size_t findings_of(const struct ledger *ledger, struct finding findings[MAX_FINDINGS]);

#endif
