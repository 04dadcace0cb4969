/* Finds the user's apps on the phone, by id or by name. Listing them all loads the phone, and can
 * take long. */
#ifndef KDT_TAP_APPS_H
#define KDT_TAP_APPS_H

#include "kdt-tap/session/session.h"

/* A new array of the phone's entries for all apps; NULL with the session's fault. */
json_t *app_list_all(struct session *session);

/*
 * Looks up an array of bundle ids and display names, and leaves each app's id in it, once. False
 * with the session's fault.
 */
bool apps_resolve(struct session *session, json_t *names);

/* Follows the one of those with that index. False with the session's fault. */
bool apps_follow(struct session *session, unsigned index);

/* Asks for the pid, 0 if the app is not running. False with the session's fault. */
bool apps_find_pid(struct session *session, const struct app *app, int32_t *pid);

#endif
