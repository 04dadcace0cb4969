/* Remote Service Discovery, in which a phone lists its ports: RemoteXPC over HTTP/2. No I/O. */
#ifndef KDT_TAP_RSD_H
#define KDT_TAP_RSD_H

#include "kdt-tap/base/log.h"

struct rsd {
	struct buf output;  /* for the phone; the caller sends and empties it */
	json_t *handshake;  /* the phone's, once it has come: "Properties" and "Services" */
	json_t *services;   /* borrowed from it: an object by name, each with its "Port" */
	struct fault fault; /* why rsd_feed failed */
	struct buf input, channels[2];
	size_t received;
};

/*
 * Puts the client's opening in `output`. With a `uuid` it introduces itself too, which is only
 * safe on a tunnel of its own: a newcomer's UUID makes iOS 27.2 close the other users' ports.
 */
void rsd_begin(struct rsd *rsd, const uint8_t *uuid);

/* Takes bytes from the phone, cut anywhere. After the handshake it only answers pings. */
bool rsd_feed(struct rsd *rsd, const void *bytes, size_t size);

/* A port, or a like number; 0 if the member is none. */
uint16_t field_u16(const json_t *object, const char *key);

void rsd_free(struct rsd *rsd);

/*
 * Reads the XPC message that the bytes begin with, and returns its size: 0 until it is whole, or
 * -1 with *problem set. A whole one sets *body to a new value, or to NULL if it has none. What JSON
 * lacks is an object of one key: "base64", "uuid" (32 hex digits), "unixNanoseconds", "integer"
 * (decimal text, from 2^63 up) or "float" ("nan", "inf", "-inf").
 */
long xpc_parse(const void *bytes, size_t size, json_t **body, const char **problem);

#endif
