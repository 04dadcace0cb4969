/* The spans of kdt-spans, for people: the slowest calls and files. */
#ifndef KDT_REPORT_CALLS_H
#define KDT_REPORT_CALLS_H

#include <jansson.h>

#include "common/base/map.h"
#include "extras/kdt-report/page/page.h"

/* The `span` records of the whole input, added up by call and by file. */
enum {
	MAX_SLOWEST = 10,
	MAX_SPAN_NAMES = 16384, /* of calls, and again of files */
};

/* Of the spans of one call or one file that have a time. */
struct span_sum {
	char *name;
	size_t count, errors;
	double ms, max_ms;
	/* Of a file. A call may wait for this, so the two are never added. */
	size_t disk_count;
	double disk_ms;
};

/* { 0 } has none. */
struct spans {
	size_t count, untimed, signposts;
	size_t unlisted; /* their call or file was past the limit */
	size_t on_core;
	double on_core_ms;
	struct map calls, files;
	json_t *slowest[MAX_SLOWEST]; /* the slowest first, and then NULL */
};

void spans_add(struct spans *spans, json_t *span);

/* The kind and the name of a span. */
const char *span_name(const json_t *span);

void spans_free(struct spans *spans);

/* Shows nothing if there were no spans. */
void calls_show(struct page *page, const struct spans *spans);

#endif
