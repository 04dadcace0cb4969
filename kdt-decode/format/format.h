/* The formats of file that kdt-decode reads, besides JSON lines. Each is a probe and a reader. */
#ifndef KDT_DECODE_FORMAT_H
#define KDT_DECODE_FORMAT_H

#include "common/cli/input.h"
#include "kdt-decode/decoder.h"
#include "kdt-decode/unpack.h"

/* The file in hand. */
struct input_file {
	struct decoder decoder; /* first, so that a file serves as its context */
	const char *source;     /* --source, or NULL */
	bool is_bare;           /* --bare */
	void (*read)(struct input_file *file);
	struct reader *reader;
	struct zstd_file archive; /* that the reader's bytes come from; else an empty one */
};

/* A probe sees 8 bytes or the whole file, and consumes nothing. A reader writes captures. */
bool is_kdebug(struct reader *reader);
bool is_bare(struct reader *reader);
void read_kdebug(struct input_file *file);

bool is_export(struct reader *reader);
void read_exports(struct input_file *file);

/* For a filter whose context is a struct input_file. */
extern const struct binary_input format_input;

/* Writes a `capture` whose id is the hash of the next bytes, at most that many. */
void file_begin(struct input_file *file, const char *kind, size_t hashed_bytes);

/* Writes the `end` record. */
void file_end(struct input_file *file, bool whole);

/* folder.c: a bundle of Instruments, or any other folder, which stands for the recordings in it. */

struct path_list {
	LIST(char *);
};

/* Adds the path; or, of a folder that has any, the archives, bundles and exports at any depth. */
void path_list_expand(struct path_list *list, const char *path);
void path_list_free(struct path_list *list);

/* As a struct binary_input's `folder`. */
void folder_decode(void *decoder, const char *path);

#endif
