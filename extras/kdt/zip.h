/* Zip files, unpacked into a temporary folder that is removed however kdt ends. */
#ifndef KDT_ZIP_H
#define KDT_ZIP_H

#include <stdbool.h>

/* Whether this is a regular file that begins as a zip does. */
bool zip_probe(const char *path);

/* Unpacks files and folders, and no links. Returns the new folder, or NULL after a message. */
const char *zip_unpack(const char *path, bool may_be_damaged);

#endif
