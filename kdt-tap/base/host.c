#include "kdt-tap/base/host.h"

#include <errno.h>
#include <inttypes.h>
#include <openssl/rand.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/base/bytes.h"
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

int file_write(int fd, const char *bytes, size_t size, atomic_size_t *progress)
{
	for (size_t done = 0; done < size;) {
		ssize_t n = write(fd, bytes + done, size - done);
		if (n >= 0)
			done += (size_t)n;
		else if (errno == EAGAIN)
			poll(&(struct pollfd){ .fd = fd, .events = POLLOUT }, 1, -1);
		else if (errno != EINTR)
			return errno;
		if (progress)
			++*progress;
	}
	return 0;
}

void uuid_fill(uint8_t bytes[UUID_BYTES])
{
	RAND_bytes(bytes, UUID_BYTES);
	bytes[6] = (bytes[6] & 0x0f) | 0x40;
	bytes[8] = (bytes[8] & 0x3f) | 0x80;
}

json_t *uuid_new(void)
{
	uint8_t bytes[UUID_BYTES];
	uuid_fill(bytes);
	return json_sprintf("%08" PRIX64 "-%04" PRIX64 "-%04" PRIX64 "-%04" PRIX64 "-%012" PRIX64,
	                    get_be(bytes, 4), get_be(bytes + 4, 2), get_be(bytes + 6, 2),
	                    get_be(bytes + 8, 2), get_be(bytes + 10, 6));
}
