/* Where the main thread's time went in each run, from `why` and from stacks, in a temporary file.
 */
#ifndef KDT_STATS_PROFILE_H
#define KDT_STATS_PROFILE_H

#include "common/engine/store.h"
#include "common/schema/phase.h"
#include "common/schema/stack.h"

/* An initializer, a load, a dlopen and a wait each have a list in `why`. */
enum blame_kind {
	BLAME_FUNCTION,
	BLAME_INITIALIZER,
	BLAME_LOAD,
	BLAME_DLOPEN,
	BLAME_WAIT,
	BLAME_KIND_COUNT,
};

/* The place of something in the store; 0 is none. */
typedef uint32_t store_ref;

enum culprit_text {
	CULPRIT_NAME,
	CULPRIT_IMAGE,
	CULPRIT_FILE,
	CULPRIT_ALIASES,
	CULPRIT_WOKEN_BY,
	CULPRIT_TEXT_COUNT,
};

/* A function, an image or an item of `why`. */
struct culprit {
	uint64_t key; /* the same in every build */
	store_ref texts;
	uint8_t naming;  /* enum code_naming */
	bool is_callers; /* a piece that the compiler made, which counts as its caller */
};

struct cost_frame {
	struct culprit function;
	store_ref image;
	uint32_t line;
};

/* What an image's texts begin with. */
struct image_keys {
	uint64_t name, build;
};

/* Time in one stack, or in one item of `why`. Its frames, the app's alone, follow it. */
struct cost {
	uint64_t fingerprint;
	double ms;
	store_ref previous;        /* of the same run */
	struct cost_frame beneath; /* the innermost frame, if that is the system's */
	uint32_t frame_count, named_count;
	uint8_t kind;
	uint8_t phase; /* PHASE_COUNT if it is in none */
	bool sampled;
};

struct run_profile {
	json_t *capture_id;
	uint64_t start_ticks;
	uint64_t pass;              /* its sceneNumber; 0 unless it is a pass through a scene */
	double ms[PHASE_COUNT + 1]; /* of each phase, and then the total; NaN if unknown */
	struct why_list {
		double unlisted_ms; /* what an item that it lacks may have taken; NaN if unknown */
		bool named, nameless; /* it has such items */
	} lists[BLAME_KIND_COUNT];
	double seconds; /* how long a run of metrics lasted; NaN for a launch */
	store_ref last_cost;
	bool lossy; /* some of its stacks were lost */
	bool has_any_stack, closed;
};

/* { 0 } has none, and takes only the stacks of launches. */
struct profiles {
	bool of_metrics;   /* it takes those of a running app too */
	const char *scene; /* then each pass through this is a run; or NULL, and each capture is */
	struct map apps;   /* by capture and pid: a hash of the app that is followed */
	struct run_profile **all;
	size_t count, capacity;
	struct map by_run;
	struct store store;
	bool overflowed; /* the store is full, so later runs have no stacks */
	struct stack_reader reader;
	struct culprit_table {
		struct culprit *by_number;
		size_t count, capacity;
	} functions, images; /* of the reader */
	struct buf scratch;
};

/* Begins the profile of a run, which takes the stacks of that launch from now on. May be NULL. */
struct run_profile *profiles_add_launch(struct profiles *profiles, const json_t *launch,
                                        bool baseline);

/* For a launch that is no run. If it came before with stacks, those that follow are copies. */
void profiles_skip_launch(struct profiles *profiles, const json_t *launch, bool baseline);

/* Takes a `target` record of that capture, which says whose the stacks of its pid are. */
void profiles_note_target(struct profiles *profiles, const json_t *target, const json_t *capture);

/* The profile of an app's run of metrics, or NULL. `pass` is its sceneNumber, or 0. */
struct run_profile *profiles_of_pass(struct profiles *profiles, const json_t *origin, uint32_t pass,
                                     bool baseline, double seconds);

/* Returns whether the stack counts: it is of a launch that has no gap, or of a chosen pass. */
bool profiles_add_stack(struct profiles *profiles, const struct record *stack, bool baseline);

/* Gives back the memory that only serves to read stacks fast. */
void profiles_rest(struct profiles *profiles);

/* Zeros for no image. */
struct image_keys profiles_image(const struct profiles *profiles, store_ref image);

/* Its texts lie in `to`. One that is unknown is NULL. */
void profiles_texts(const struct profiles *profiles, store_ref ref, struct buf *to,
                    const char *texts[CULPRIT_TEXT_COUNT]);

struct cost profiles_cost(const struct profiles *profiles, store_ref ref);

/* Reads that many of a cost's frames, from `first` on. */
void profiles_frames(const struct profiles *profiles, store_ref cost, size_t first,
                     struct cost_frame *to, size_t count);

void profiles_free(struct profiles *profiles);

#endif
