/*
 * The labels with which `kdt ab` tells kdt-stats of its design: build=old or build=new, and
 * ab=3/10 for the third round of at most ten. A round's last capture has ab=3/10-end.
 */
#ifndef KDT_ROUNDS_H
#define KDT_ROUNDS_H

#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

#define ROUNDS_BUILD_KEY "build"
#define ROUNDS_OLD "old"
#define ROUNDS_NEW "new"
#define ROUNDS_KEY "ab"
#define ROUNDS_END "-end"

enum {
	ROUNDS_MAX = 10,
	ROUNDS_MAX_RUNS = 1000, /* a side, in all rounds */
};

/* { 0 } is none. */
struct round {
	unsigned number, count;
	bool ends;
};

/* `label` may be NULL. */
static inline struct round round_of_label(const char *label)
{
	char *rest = NULL;
	unsigned long number = label ? strtoul(label, &rest, 10) : 0;
	unsigned long count = number && *rest == '/' ? strtoul(rest + 1, &rest, 10) : 0;
	if (count == 0 || number > count || count > ROUNDS_MAX ||
	    (*rest && strcmp(rest, ROUNDS_END) != 0))
		return (struct round){ 0 };
	return (struct round){ (unsigned)number, (unsigned)count, *rest != '\0' };
}

#endif
