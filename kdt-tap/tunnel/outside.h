/* Tunnels that another program holds, reached through the system's own sockets. */
#ifndef KDT_TAP_OUTSIDE_H
#define KDT_TAP_OUTSIDE_H

#include "kdt-tap/tunnel/listing.h"
#include "kdt-tap/tunnel/network.h"

/* Asks a daemon for its tunnels to `udid`, which may be NULL. False unless there is one phone's. */
bool outside_list(const struct address *daemon, const char *udid, struct listing *listing,
                  struct deadline deadline, struct fault *fault);

/* `daemon` is the one that listed the entrance, or NULL. */
struct network *outside_network(const struct entrance *entrance, const struct address *daemon);

#endif
