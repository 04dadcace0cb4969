#include "kdt-tap/uuid.h"

#include <inttypes.h>
#include <sys/random.h>
#include <time.h>
#include <unistd.h>

#include "common/bytes.h"

json_t *uuid_new(void)
{
	uint8_t bytes[16];
	if (getentropy(bytes, sizeof bytes) != 0) {
		/* It must be unique, and need not be secret. */
		struct timespec now;
		clock_gettime(CLOCK_REALTIME, &now);
		put_be(bytes, 8, (uint64_t)now.tv_sec << 32 | (uint64_t)now.tv_nsec);
		put_be(bytes + 8, 8, (uint64_t)getpid());
	}
	return json_sprintf("%08" PRIX64 "-%04" PRIX64 "-4%03" PRIX64 "-%04" PRIX64 "-%012" PRIX64,
	                    get_be(bytes, 4), get_be(bytes + 4, 2), get_be(bytes + 6, 2) & 0xfff,
	                    (get_be(bytes + 8, 2) & 0x3fff) | 0x8000, get_be(bytes + 10, 6));
}
