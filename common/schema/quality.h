/* How far a value can be trusted: the `quality` of every result, each defined once. */
#ifndef KDT_QUALITY_H
#define KDT_QUALITY_H

#include <jansson.h>

/* The first four are a launch's, from worst to best. */
enum quality {
	QUALITY_MISSING,
	QUALITY_NOT_APPLICABLE,
	QUALITY_PARTIAL,
	QUALITY_CANDIDATE,
	QUALITY_HOST_WINDOW, /* a candidate whose window was timed by the host */
	QUALITY_SAMPLED,
	QUALITY_WARMUP,
	QUALITY_INVALID_WINDOW,
	QUALITY_SOURCE_SENTINEL,
	QUALITY_UNSUPPORTED_SCHEMA,
	QUALITY_UNKNOWN, /* absent, or of a later release; it has no name */
};

const char *quality_name(enum quality quality);

/* `name` may be NULL. */
enum quality quality_named(const char *name);

/* The `quality` member of an object. */
enum quality quality_of(const json_t *object);

#endif
