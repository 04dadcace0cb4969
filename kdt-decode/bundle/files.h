/* The files of a bundle, and the faults among them. The caller supplies the I/O. */
#ifndef KDT_DECODE_BUNDLE_FILES_H
#define KDT_DECODE_BUNDLE_FILES_H

#include <jansson.h>

#include "kdt-decode/unpack/unpack.h"

/* What `read` and `list` return for a path that does not exist. */
extern const char bundle_absent[];

/* Paths start at the bundle's folder. Both calls return NULL, or the fault. */
struct bundle_files {
	void *context;
	const char *(*read)(void *context, const char *path, size_t limit, struct buf *to);
	/* Adds the names of the folders in a folder to an array, in order. */
	const char *(*list)(void *context, const char *path, json_t *names);

	json_t *faults; /* an array of "PATH: what" that is still to be told, or NULL */
};

void bundle_fault(struct bundle_files *files, const char *path, const char *why);

/*
 * A file is one zlib stream, or else plain. Notes every fault but a cut, and but the absence of a
 * file that is not `needed`.
 */
enum inflated bundle_read(struct bundle_files *files, const char *path, size_t limit, bool needed,
                          struct buf *plain);

#endif
