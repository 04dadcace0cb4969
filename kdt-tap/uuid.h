/* Random identifiers. */
#ifndef KDT_TAP_UUID_H
#define KDT_TAP_UUID_H

#include <jansson.h>

/* A new string: a version 4 UUID. */
json_t *uuid_new(void);

#endif
