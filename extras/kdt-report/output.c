/* Where reports go: the table of formats, and files that change only once they are whole. */
#include <errno.h>
#include <libgen.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/base/alloc.h"
#include "common/base/file.h"
#include "extras/kdt-report/report.h"

#define ROW(name) &format_##name,
static const struct report_format *const formats[] = { REPORT_FORMATS(ROW) };
#undef ROW

const struct report_format *format_named(const char *name)
{
	for (size_t i = 0; i < COUNT_OF(formats); i++)
		if (strcmp(formats[i]->name, name) == 0)
			return formats[i];
	cli_wrong("--format %s: give " FORMAT_NAMES, name);
}

static const struct report_format *format_of_file(const char *path)
{
	const char *suffix = strrchr(path, '.');
	struct buf known = { 0 };
	for (size_t i = 0; i < COUNT_OF(formats); i++) {
		if (formats[i]->suffix == NULL)
			continue;
		if (suffix && strcasecmp(suffix, formats[i]->suffix) == 0) {
			buf_free(&known);
			return formats[i];
		}
		buf_printf(&known, " %s", formats[i]->suffix);
	}
	cli_wrong("--report %s: give a name that ends in one of%s", path, known.data);
}

static bool is_same_file(const struct stat *a, const struct stat *b)
{
	return a->st_dev == b->st_dev && a->st_ino == b->st_ino;
}

static bool folder_is_writable(const char *path)
{
	char *copy = xstrdup(path);
	bool writable = access(dirname(copy), W_OK | X_OK) == 0;
	free(copy);
	return writable;
}

void output_check(struct report *report, int count, char *const inputs[])
{
	struct stat file, input;
	const char *path = report->path;
	bool exists = stat(path, &file) == 0;
	report->format = format_of_file(path);
	if (exists ? access(path, W_OK) != 0 : errno != ENOENT || !folder_is_writable(path))
		cli_wrong("--report %s: %s", path, strerror(errno));
	if (exists && S_ISDIR(file.st_mode))
		cli_wrong("--report %s: %s", path, strerror(EISDIR));
	for (int i = -1; exists && S_ISREG(file.st_mode) && i < count; i++)
		if ((i < 0 ? fstat(STDIN_FILENO, &input) : stat(inputs[i], &input)) == 0 &&
		    is_same_file(&file, &input))
			cli_wrong("--report %s: that is the input, which would be lost", path);
}

void output_open(struct report *report)
{
	report->file = temporary_file();
	if (report->file)
		return;
	complain(STATUS_OUTPUT, "cannot make a temporary file for %s: %s; set TMPDIR", report->path,
	         strerror(errno));
	exit(STATUS_OUTPUT);
}

/* Closes `to`. False, with errno, on failure. */
static bool copy_file(FILE *from, FILE *to)
{
	char block[1 << 16];
	if (to == NULL)
		return false;
	bool whole = !ferror(from) && fseeko(from, 0, SEEK_SET) == 0;
	for (size_t size; whole && (size = fread(block, 1, sizeof block, from)) > 0;)
		whole = fwrite(block, 1, size, to) == size;
	return fclose(to) == 0 && whole && !ferror(from);
}

/* By rename, so that Prometheus never reads half a file, and a full disk spares the old one. */
static bool replace_file(FILE *from, const char *path, mode_t mode)
{
	struct buf draft = { 0 };
	buf_printf(&draft, "%s.XXXXXX", path);
	int fd = mkstemp(draft.data);
	bool done = fd >= 0 && fchmod(fd, mode) == 0 && copy_file(from, fdopen(fd, "w")) &&
	            rename(draft.data, path) == 0;
	int error = errno;
	if (!done && fd >= 0)
		unlink(draft.data);
	buf_free(&draft);
	errno = error;
	return done;
}

void output_close(struct report *report)
{
	struct stat old;
	const char *path = report->path;
	bool exists = lstat(path, &old) == 0;
	mode_t mask = umask(0);
	umask(mask);
	/* A link, a FIFO or a device stays what it is. */
	bool in_place = exists && (!S_ISREG(old.st_mode) || !folder_is_writable(path));
	if (!(in_place ? copy_file(report->file, fopen(path, "w"))
	               : replace_file(report->file, path,
	                              exists ? old.st_mode & 0777 : 0666 & ~mask)))
		complain(STATUS_OUTPUT, "cannot write %s: %s", path, strerror(errno));
	fclose(report->file);
}
