#include "extras/kdt-stats/blame/profile.h"

#include <math.h>
#include <string.h>
#include <strings.h>

#include "common/base/alloc.h"
#include "common/base/path.h"
#include "common/base/status.h"
#include "common/engine/fingerprint.h"
#include "common/engine/launches.h"
#include "common/ndjson/field.h"
#include "common/schema/quality.h"

/* NULL if it is one too many. */
static const struct node *find_node(struct profiles *profiles, const struct node *caller,
                                    struct site site)
{
	uint64_t key = hash_bytes(HASH_START, &site, sizeof site);
	struct site *known = map_get(&profiles->sites, key);
	if (known == NULL) {
		if (profiles->sites.count == PROFILE_MAX_SITES)
			return NULL;
		site.index = (uint32_t)profiles->sites.count;
		*(known = xmalloc(sizeof *known)) = site;
		map_put(&profiles->sites, key, known);
	}
	key = fingerprint_join((uintptr_t)caller, known->index);
	struct node *node = map_get(&profiles->nodes, key);
	if (node == NULL && profiles->nodes.count < PROFILE_MAX_NODES) {
		*(node = xmalloc(sizeof *node)) = (struct node){ caller, known };
		map_put(&profiles->nodes, key, node);
	}
	return node;
}

static uint32_t text_of(struct profiles *profiles, const char *text)
{
	return profiles->overflowed ? intern_find(&profiles->texts, text)
	                            : intern_add(&profiles->texts, text);
}

static void add_cost(struct profile *profile, struct cost cost)
{
	profile->costs = xgrow(profile->costs, &profile->capacity, profile->count + 1, sizeof cost);
	profile->costs[profile->count++] = cost;
}

static struct site site_of_item(struct profiles *profiles, const json_t *item, enum blame_kind kind)
{
	const char *image = field_text(item, "image"), *call = field_text(item, "call");
	const char *doing = call ? call : field_text(item, "doing");
	const json_t *waker = json_array_get(json_object_get(item, "chain"), 0);
	if (kind != BLAME_WAIT)
		return (struct site){ .name = text_of(profiles, path_last_part(image)),
			              .image = text_of(profiles, image) };
	return (struct site){ .name = text_of(profiles, doing ? doing : "wait"),
		              .file = text_of(profiles, path_last_part(field_text(item, "path"))),
		              .woken_by = text_of(profiles, field_text(waker, "process")) };
}

static double read_list(struct profiles *profiles, struct profile *profile, const json_t *list,
                        enum blame_kind kind)
{
	const json_t *items = json_object_get(list, "items");
	double least = INFINITY;
	if (!json_is_array(items) || quality_of(list) != QUALITY_CANDIDATE)
		return NAN;
	for (size_t i = 0; i < json_array_size(items); i++) {
		const json_t *item = json_array_get(items, i);
		double ms = launch_duration(json_object_get(item, "ms"));
		const struct node *node =
			find_node(profiles, NULL, site_of_item(profiles, item, kind));
		profiles->overflowed |= node == NULL;
		if (node == NULL || isnan(ms))
			return NAN;
		add_cost(profile, (struct cost){ node, ms, (uint8_t)kind,
		                                 (uint8_t)phase_in(item, "phase"), false });
		least = fmin(least, ms);
	}
	return json_array_size(items) == WHY_MAX_ITEMS ? least : 0;
}

static uint64_t launch_key(const json_t *record, bool baseline)
{
	uint64_t ticks = 0;
	field_u64(record, "startTicks", &ticks);
	return fingerprint_join(
		fingerprint_join(fingerprint_of(json_object_get(record, "captureId")), ticks),
		baseline);
}

struct profile *profiles_add_launch(struct profiles *profiles, const json_t *launch, bool baseline)
{
	static const char *const lists[BLAME_LISTS] = { "initializers", "loads", "dlopens",
		                                        "waits" };
	const json_t *why = json_object_get(launch, "why");
	uint64_t ticks;
	bool has_start = field_u64(launch, "startTicks", &ticks);
	if (!has_start && why == NULL)
		return NULL;
	struct profile *profile = xcalloc(1, sizeof *profile);
	profile->launch = json_pack("{so so}", "captureId", field_ref(launch, "captureId"),
	                            "startTicks", field_ref(launch, "startTicks"));
	profile->lacks_stacks = json_array_size(json_object_get(launch, "gaps")) > 0;
	for (enum blame_kind kind = 0; kind < BLAME_LISTS; kind++)
		profile->unlisted_ms[kind] =
			read_list(profiles, profile, json_object_get(why, lists[kind]), kind);
	profiles->all = xgrow(profiles->all, &profiles->capacity, profiles->count + 1,
	                      sizeof(struct profile *));
	profiles->all[profiles->count++] = profile;
	if (has_start)
		map_put(&profiles->by_launch, launch_key(launch, baseline), profile);
	return profile;
}

static struct site site_of_frame(struct profiles *profiles, const json_t *frame)
{
	const char *function = field_text(frame, "function"), *image = field_text(frame, "image");
	const char *uuid = field_text(frame, "uuid");
	uint64_t line = 0;
	field_u64(frame, "line", &line);
	return (struct site){
		.name = text_of(profiles, function),
		.image = text_of(profiles, image ? image : uuid),
		.file = text_of(profiles, field_text(frame, "file")),
		.uuid = field_true(frame, "unnamed") ? text_of(profiles, uuid ? uuid : "") : 0,
		.line = (uint32_t)line,
	};
}

/* Every wait ends in the same few system functions. It is their caller that tells waits apart. */
static size_t count_system_frames(const json_t *frames)
{
	static const char *const prefixes[] = { "libsystem", "libdispatch", "libc++" };
	size_t count = 0;
	for (bool is_system = true; is_system && count + 1 < json_array_size(frames);
	     count += is_system) {
		const char *image = field_text(json_array_get(frames, count), "image");
		is_system = false;
		for (size_t i = 0; image && i < COUNT_OF(prefixes); i++)
			is_system |= strncasecmp(image, prefixes[i], strlen(prefixes[i])) == 0;
	}
	return count;
}

static void read_stack(struct profiles *profiles, struct profile *profile, const json_t *stack)
{
	const json_t *frames = json_object_get(stack, "frames");
	double ms = launch_duration(json_object_get(stack, "ms"));
	bool blocked = field_is(stack, "state", "blocked");
	/* Other threads hold the launch up only by making the main thread wait. */
	if (isnan(ms) || json_is_false(json_object_get(stack, "mainThread")) ||
	    !fingerprint_add(&profiles->seen,
	                     fingerprint_join((uintptr_t)profile, fingerprint_of(stack))))
		return;
	if (json_array_size(frames) == 0) {
		profile->without_stack_ms += ms;
		return;
	}
	const struct node *node = NULL;
	for (size_t i = json_array_size(frames), last = blocked ? count_system_frames(frames) : 0;
	     i-- > last;) {
		node = find_node(profiles, node,
		                 site_of_frame(profiles, json_array_get(frames, i)));
		if (node == NULL) {
			profiles->overflowed = profile->lacks_stacks = true;
			return;
		}
	}
	profile->with_stack_ms += ms;
	add_cost(profile, (struct cost){ node, ms, blocked ? BLAME_WAIT : BLAME_FUNCTION,
	                                 (uint8_t)phase_in(stack, "phase"), true });
}

void profiles_skip_launch(struct profiles *profiles, const json_t *launch, bool baseline)
{
	struct profile *profile = map_get(&profiles->by_launch, launch_key(launch, baseline));
	if (profile)
		profile->closed = profile->has_any_stack;
}

bool profiles_add_stack(struct profiles *profiles, const json_t *stack, bool baseline)
{
	struct profile *profile = map_get(&profiles->by_launch, launch_key(stack, baseline));
	if (profile == NULL || profile->closed)
		return false;
	profile->has_any_stack = true;
	read_stack(profiles, profile, stack);
	return !profile->lacks_stacks;
}

bool profile_has_stacks(const struct profile *profile)
{
	return !profile->lacks_stacks && profile->with_stack_ms > profile->without_stack_ms;
}

void profiles_free(struct profiles *profiles)
{
	for (size_t i = 0; i < profiles->count; i++) {
		json_decref(profiles->all[i]->launch);
		free(profiles->all[i]->costs);
		free(profiles->all[i]);
	}
	free(profiles->all);
	map_clear(&profiles->by_launch, NULL);
	map_clear(&profiles->seen, NULL);
	map_clear(&profiles->sites, free);
	map_clear(&profiles->nodes, free);
	intern_free(&profiles->texts);
}
