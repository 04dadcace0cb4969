/* Zip files, unpacked into a temporary folder that is removed however kdt ends. */
#ifndef KDT_ZIP_H
#define KDT_ZIP_H

#include <stdbool.h>
#include <sys/types.h>

#include "common/base/buf.h"

/* { 0 } has no folder yet. */
struct scratch_folder {
	struct buf path;
	unsigned zips;
	pid_t sweeper; /* removes the folder when `lifeline` closes */
	int lifeline;
};

enum zip_result {
	ZIP_WHOLE,
	ZIP_DAMAGED, /* what could be read has been unpacked */
	ZIP_REFUSED,
};

/* Whether this is a regular file that begins as a zip does. */
bool zip_probe(const char *path);

/* Unpacks files and folders, and no links, and gives the new folder's path. Faults are reported. */
enum zip_result zip_unpack(struct scratch_folder *scratch, const char *path, struct buf *folder);

void scratch_folder_remove(struct scratch_folder *scratch);

#endif
