#include "common/base/file.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/base/text.h"

enum {
	PIECE = 64 * 1024
};

static int read_all(struct buf *to, FILE *file, size_t max)
{
	struct stat status;
	if (fstat(fileno(file), &status) == 0 && (unsigned long long)status.st_size > max)
		return EFBIG;
	while (to->size <= max && !feof(file) && !ferror(file))
		to->size += fread(buf_reserve(to, PIECE), 1, PIECE, file);
	if (ferror(file))
		return errno;
	buf_reserve(to, 0); /* for its NUL */
	return to->size > max ? EFBIG : to->size ? 0 : ENODATA;
}

bool file_read(struct buf *to, const char *path, size_t max)
{
	to->size = 0;
	FILE *file = fopen(path, "rb");
	if (file == NULL)
		return false;
	int error = read_all(to, file, max);
	fclose(file);
	if (error == 0)
		buf_consume(to, text_bom_size(to->data, to->size));
	errno = error;
	return error == 0;
}

FILE *temporary_file(void)
{
	const char *folder = getenv("TMPDIR");
	AUTO_FREE char *path = xprintf("%s/kdt.XXXXXX", folder && *folder ? folder : "/tmp");
	int fd = mkstemp(path);
	if (fd >= 0)
		unlink(path);
	return fd < 0 ? NULL : fdopen(fd, "w+");
}
