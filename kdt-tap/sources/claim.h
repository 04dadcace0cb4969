/*
 * Lets one kdt-tap name another that is tracing the same phone. It keeps nobody out, since the
 * phone does that, and it leaves no file behind.
 */
#ifndef KDT_TAP_CLAIM_H
#define KDT_TAP_CLAIM_H

/* Holds until the process ends. */
void claim_take(const char *udid);

/* The id of another process that holds a claim, or 0. */
long claim_owner(const char *udid);

#endif
