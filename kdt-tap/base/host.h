/* The host's files and random identifiers. */
#ifndef KDT_TAP_HOST_H
#define KDT_TAP_HOST_H

#include <jansson.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

#include "common/base/file.h"

/* Returns 0 or an errno. Another thread may watch `progress` rise, unless it is NULL. */
int file_write(int fd, const char *bytes, size_t size, atomic_size_t *progress);

#define UUID_BYTES 16

void uuid_fill(uint8_t bytes[UUID_BYTES]);

/* A new string. */
json_t *uuid_new(void);

#endif
