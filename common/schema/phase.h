/* The nine launch phases, in order. */
#ifndef KDT_PHASE_H
#define KDT_PHASE_H

#include <jansson.h>
#include <stdbool.h>

enum phase {
	PHASE_SYSTEM_INTERFACE,
	PHASE_STATIC_RUNTIME,
	PHASE_UIKIT_INIT,
	PHASE_SCENE_CREATION,
	PHASE_WILL_FINISH,
	PHASE_DID_FINISH,
	PHASE_SCENE_CONNECT,
	PHASE_SCENE_FOREGROUND,
	PHASE_INITIAL_FRAME,
	PHASE_COUNT,
};

/* A list in a launch's `why` that is this long may have been cut, and blame must know that. */
enum {
	WHY_MAX_ITEMS = 10
};

enum framework {
	FRAMEWORK_NONE,
	FRAMEWORK_UIKIT,
	FRAMEWORK_APPKIT,
};

/* The value of a launch's `framework`; NULL for none. */
const char *framework_name(enum framework framework);

struct phase_info {
	const char *key, *name;
	const char *appkit_name; /* NULL if a Mac app has no such phase */
	bool required;
	bool is_callback; /* the app's own code, which runs within scene creation */
};
extern const struct phase_info phase_info[PHASE_COUNT];

/* Instruments' name for it under a `framework`, which may be NULL. */
const char *phase_name(enum phase phase, const char *framework);

/*
 * The phase that a `period` of that name is, such as "Launching - UIKit Initialization";
 * PHASE_COUNT if none. Sets *framework, if that is not NULL, where the name tells it.
 */
enum phase phase_of_period(const char *name, enum framework *framework);

/* The phase with that key, which may be NULL; PHASE_COUNT if there is none. */
enum phase phase_of_key(const char *key);

/* The same for a member of an object. */
enum phase phase_in(const json_t *object, const char *member);

#endif
