#include "kdt-tap/base/host.h"

#include <errno.h>
#include <inttypes.h>
#include <openssl/rand.h>
#include <poll.h>
#include <unistd.h>

#include "common/base/bytes.h"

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
