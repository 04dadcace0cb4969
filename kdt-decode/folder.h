/* Folders on disk: a bundle of Instruments, or any other, which stands for the recordings in it. */
#ifndef KDT_DECODE_FOLDER_H
#define KDT_DECODE_FOLDER_H

#include "kdt-decode/output/writer.h"

/* { 0 } is empty. */
struct path_list {
	char **paths;
	size_t count, capacity;
};

/* Adds the path; or, of a folder that has any, the archives, bundles and exports at any depth. */
void path_list_expand(struct path_list *list, const char *path);

void path_list_free(struct path_list *list);

void folder_decode_bundle(struct writer *writer, const char *path);

#endif
