#include "kdt-tap/sources/claim.h"

#include <fcntl.h>
#include <stdint.h>
#include <stdlib.h>

/* A claim is a shared lock on one byte of a folder that all users can open. */
static int folder(void)
{
	static int fd = -1;
	if (fd < 0)
		fd = open("/tmp", O_RDONLY);
	return fd;
}

static uint64_t mix(uint64_t hash, const char *text)
{
	for (; text && *text; text++)
		hash = (hash ^ (unsigned char)*text) * 0x100000001b3u;
	return hash;
}

static struct flock byte_of(const char *udid, short type)
{
	uint64_t hash = mix(mix(0xcbf29ce484222325u, udid), getenv("USBMUXD_SOCKET_ADDRESS"));
	return (struct flock){
		.l_type = type, .l_whence = SEEK_SET, .l_start = (off_t)(hash >> 2), .l_len = 1
	};
}

void claim_take(const char *udid)
{
	struct flock lock = byte_of(udid, F_RDLCK);
	fcntl(folder(), F_SETLK, &lock);
}

long claim_owner(const char *udid)
{
	struct flock lock = byte_of(udid, F_WRLCK);
	return fcntl(folder(), F_GETLK, &lock) == 0 && lock.l_type != F_UNLCK ? lock.l_pid : 0;
}
