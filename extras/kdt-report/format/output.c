/* The files of --report, which change only once they are whole. */
#include <errno.h>
#include <libgen.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/base/file.h"
#include "extras/kdt-report/format/format.h"

static bool folder_is_writable(const char *path)
{
	char *copy = xstrdup(path);
	bool writable = access(dirname(copy), W_OK | X_OK) == 0;
	free(copy);
	return writable;
}

void output_check(const char *path, int count, char *const inputs[])
{
	struct stat file, input;
	bool exists = stat(path, &file) == 0;
	if (exists ? access(path, W_OK) != 0 : errno != ENOENT || !folder_is_writable(path))
		cli_wrong("--report %s: %s", path, strerror(errno));
	if (exists && S_ISDIR(file.st_mode))
		cli_wrong("--report %s: %s", path, strerror(EISDIR));
	for (int i = -1; exists && S_ISREG(file.st_mode) && i < count; i++)
		if ((i < 0 ? fstat(STDIN_FILENO, &input) : stat(inputs[i], &input)) == 0 &&
		    file.st_dev == input.st_dev && file.st_ino == input.st_ino)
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
	char *draft = xprintf("%s.XXXXXX", path);
	int fd = mkstemp(draft);
	bool done = fd >= 0 && fchmod(fd, mode) == 0 && copy_file(from, fdopen(fd, "w")) &&
	            rename(draft, path) == 0;
	int error = errno;
	if (!done && fd >= 0)
		unlink(draft);
	free(draft);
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
	mode_t mode = exists ? old.st_mode & 0777 : 0666 & ~mask;
	/* A link, a FIFO or a device stays what it is. */
	bool in_place = exists && (!S_ISREG(old.st_mode) || !folder_is_writable(path));
	if (!(in_place ? copy_file(report->file, fopen(path, "w"))
	               : replace_file(report->file, path, mode)))
		complain(STATUS_OUTPUT, "cannot write %s: %s", path, strerror(errno));
	fclose(report->file);
}
