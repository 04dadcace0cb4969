/* What a file or a payload is, by its first bytes. */
#ifndef KDT_MAGIC_H
#define KDT_MAGIC_H

#include <stddef.h>

enum magic {
	MAGIC_NONE,
	MAGIC_TRACE_V1 = 1,
	MAGIC_TRACE_V2 = 2,
	MAGIC_TRACE_V3 = 3,
	MAGIC_STACKSHOT,
	MAGIC_DTX,
	MAGIC_PLIST,
	MAGIC_XML,
	MAGIC_FOREIGN, /* another program must unpack it */
};

enum {
	MAGIC_SIZE = 8
};

/* `advice`, unless NULL, gets a sentence that names the command which reads such a file. */
enum magic magic_of(const void *bytes, size_t size, const char **advice);

/* 1, 2 or 3 for a kdebug file; else 0. */
static inline int magic_trace_version(enum magic magic)
{
	return magic <= MAGIC_TRACE_V3 ? (int)magic : 0;
}

#endif
