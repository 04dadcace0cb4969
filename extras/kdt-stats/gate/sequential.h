/*
 * The test for `kdt ab`, which looks at its runs after every round: Pocock's group sequential
 * boundary (1977) on Wilcoxon's test, stratified by round. No I/O.
 */
#ifndef KDT_STATS_SEQUENTIAL_H
#define KDT_STATS_SEQUENTIAL_H

#include "extras/kdt-stats/groups.h"

/* { 0 } stands for runs that were not made in rounds. */
struct looks {
	unsigned planned;
	bool is_last;    /* no more rounds were planned */
	bool is_partial; /* the runs stop inside a round */
};

struct looks looks_of(struct pair pair);

/* A p that holds over all the planned looks, from that of one. */
double looks_adjust(struct looks looks, double p);

/*
 * The median of the differences within rounds, with a repeated 95% interval (Jennison and Turnbull,
 * 1989) that holds at every look at once. *p is adjusted likewise.
 */
struct estimate looks_estimate(struct looks looks, const struct runs *old, const struct runs *new,
                               const char *series, double *p);

#endif
