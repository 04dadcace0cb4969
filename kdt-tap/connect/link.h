/* The way to a phone's services, which depends on its iOS; its developer image; and its restart. */
#ifndef KDT_TAP_LINK_H
#define KDT_TAP_LINK_H

#include "kdt-tap/tunnel/tunnel.h"

/* The connection to one phone, from which its services are reached. */
struct phone_link {
	const struct route *route;
	struct device device; /* as far as it is known, after a failure too */
	struct phone *phone;  /* NULL if only an external tunnel knows it */
	struct tunnel tunnel; /* closed up to iOS 16 */
	bool mounted;         /* the phone lacked its image, and we mounted it */
	json_t *fields;       /* for `capture`: `tunnel` or `wifi`, if either carries it */
};

/*
 * The stream on which DTX is spoken, or NULL. Whatever the result, end with link_close, after all
 * streams have been closed.
 */
struct stream *link_open(struct phone_link *link, const struct route *route, struct fault *fault);

/* Starts the lockdown service of that name, and connects to it. `fields` gains its port. */
struct stream *link_service(struct phone_link *link, const char *name, struct fault *fault);

/* Gives a broken connection its cause, where the phone has told one. */
void link_explain(const struct phone_link *link, struct fault *fault);

void link_close(struct phone_link *link);

/* Asks for it, and waits until the phone has left. The link is of no use after that. */
bool restart_phone(struct phone_link *link, struct fault *fault);

/*
 * Sees to it that the developer image is mounted, which a phone loses at each restart. The signer
 * is asked only from iOS 17, and only if the phone has no ticket that works.
 */
bool mount_image(struct phone_link *link, struct fault *fault);

#endif
