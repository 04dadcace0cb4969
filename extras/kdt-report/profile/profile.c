#include "extras/kdt-report/profile/profile.h"

#include <string.h>

#include "common/base/alloc.h"
#include "common/ndjson/field.h"
#include "extras/kdt-report/stream/parts.h"
#include "extras/kdt-report/text/phrase.h"

static uint64_t hash_text(uint64_t hash, const char *text)
{
	return text ? hash_bytes(hash, text, strlen(text) + 1) : hash_bytes(hash, "\xff", 1);
}

static char *visible_copy(const char *text)
{
	return text ? xstrdup(phrase("%s", text)) : NULL;
}

static const struct function *function_of(struct symbols *symbols, const char *name,
                                          const char *image, const char *file, bool may_add)
{
	uint64_t key = hash_text(hash_text(hash_text(HASH_START, name), image), file);
	struct function *function = map_get(&symbols->by_name, key);
	if (function || !may_add)
		return function;
	function = xmalloc(sizeof *function);
	*function = (struct function){ visible_copy(name), visible_copy(image), visible_copy(file),
		                       (uint32_t)symbols->function_count };
	symbols->functions = xgrow(symbols->functions, &symbols->function_capacity,
	                           symbols->function_count + 1, sizeof(struct function *));
	symbols->functions[symbols->function_count++] = function;
	map_put(&symbols->by_name, key, function);
	return function;
}

static const struct location *location_of(struct symbols *symbols, const struct function *function,
                                          uint32_t line, bool may_add)
{
	uint64_t key = (uint64_t)line << 32 | function->number;
	struct location *location = map_get(&symbols->by_line, key);
	if (location || !may_add)
		return location;
	location = xmalloc(sizeof *location);
	*location = (struct location){ function, line, (uint32_t)symbols->location_count };
	symbols->locations = xgrow(symbols->locations, &symbols->location_capacity,
	                           symbols->location_count + 1, sizeof(struct location *));
	symbols->locations[symbols->location_count++] = location;
	map_put(&symbols->by_line, key, location);
	return location;
}

/* A name is never guessed: with no symbol, a frame is its image and offset, or its address. */
const char *symbols_frame_name(const json_t *frame)
{
	const char *name = field_text(frame, "function");
	if (name && *name)
		return name;
	const char *image = phrase_field(frame, "image", phrase_field(frame, "uuid", NULL));
	const char *offset = phrase_field(frame, "offset", NULL);
	return image && offset ? phrase("%s+%s", image, offset)
	                       : phrase_field(frame, "address", "[unknown]");
}

const struct location *symbols_frame(struct symbols *symbols, const json_t *frame, bool may_add)
{
	uint64_t line = 0;
	const struct function *function =
		function_of(symbols, symbols_frame_name(frame), field_text(frame, "image"),
	                    field_text(frame, "file"), may_add);
	field_u64(frame, "line", &line);
	return function ? location_of(symbols, function, line > INT32_MAX ? 0 : (uint32_t)line,
	                              may_add)
	                : NULL;
}

const struct location *symbols_marker(struct symbols *symbols, const char *name)
{
	return location_of(symbols, function_of(symbols, name, NULL, NULL, true), 0, true);
}

void symbols_free(struct symbols *symbols)
{
	for (size_t i = 0; i < symbols->function_count; i++) {
		free(symbols->functions[i]->name);
		free(symbols->functions[i]->image);
		free(symbols->functions[i]->file);
	}
	map_clear(&symbols->by_name, free);
	map_clear(&symbols->by_line, free);
	free(symbols->functions);
	free(symbols->locations);
}

#define MAX_WEIGHT 1e12 /* more is no measurement, and sums of less stay exact enough */

enum {
	MAX_SUBJECTS = 256,
	MAX_CONTEXTS = 65536,
	MAX_LAUNCHES = 16384, /* that are remembered; their stacks follow them at once */
};

const char *const role_names[ROLE_COUNT] = { "main thread", "other threads", "any thread" };

struct launch {
	struct subject *subject;
	bool lossy, failed, counted;
};

struct share {
	uint64_t launch;
	uint32_t node;
	bool stackless;
	double samples, ms;
};

static struct subject *subject_of(struct profile *profile, const char *name, const json_t *record,
                                  bool in_launch, bool warmup)
{
	uint64_t key = hash_bytes(HASH_START + in_launch + 2u * warmup, name, strlen(name));
	struct subject *subject = map_get(&profile->subjects_by_name, key);
	if (subject)
		return subject;
	if (record && profile->subject_count >= MAX_SUBJECTS)
		return subject_of(profile, "all further groups", NULL, in_launch, warmup);
	subject = xmalloc(sizeof *subject);
	*subject = (struct subject){ .name = xstrdup(name),
		                     .labels = field_ref(record, "labels"),
		                     .in_launch = in_launch,
		                     .warmup = warmup };
	profile->subjects = xgrow(profile->subjects, &profile->subject_capacity,
	                          profile->subject_count + 1, sizeof(struct subject *));
	profile->subjects[profile->subject_count++] = subject;
	map_put(&profile->subjects_by_name, key, subject);
	return subject;
}

/* A stack whose launch was filtered out stands in for it. */
static struct launch *launch_of(struct profile *profile, const json_t *record)
{
	struct launch *launch = map_get(&profile->launches, launch_key(record));
	if (launch)
		return launch;
	if (profile->launches.count == MAX_LAUNCHES)
		map_clear(&profile->launches, free);
	bool old = profile->gated && record_type_of(record) == RECORD_STACK;
	launch = xmalloc(sizeof *launch);
	*launch = (struct launch){
		.subject = subject_of(profile,
		                      phrase_join(launch_group(record), ", ", old ? "old" : NULL),
		                      record, true, !launch_is_run(record)),
		.lossy = json_array_size(json_object_get(record, "gaps")) > 0,
		.failed = field_true(record, "failed"),
	};
	map_put(&profile->launches, launch_key(record), launch);
	return launch;
}

static struct subject *subject_of_stack(struct profile *profile, const json_t *stack)
{
	uint64_t ticks;
	if (!field_u64(stack, "startTicks", &ticks))
		return subject_of(profile,
		                  phrase_join("outside launches", ", ", phrase_origin(stack)),
		                  stack, false, false);
	struct launch *launch = launch_of(profile, stack);
	if (!launch->counted) {
		launch->subject->launches++;
		launch->subject->lossy += launch->lossy;
		launch->subject->failed += launch->failed;
		launch->counted = true;
	}
	return launch->subject;
}

static uint32_t context_node(struct profile *profile, const json_t *stack, struct context context)
{
	const char *name = phrase_process(stack);
	const json_t *main = json_object_get(stack, "mainThread");
	if (profile->context_count >= MAX_CONTEXTS)
		name = "[further processes]";
	context.process = symbols_marker(&profile->symbols, name ? name : "[unknown]")->function;
	context.phase = phase_in(stack, "phase");
	context.role = json_is_true(main)    ? ROLE_MAIN
	               : json_is_false(main) ? ROLE_OTHER
	                                     : ROLE_UNKNOWN;
	uint64_t fields[] = { (uintptr_t)context.subject, context.process->number, context.phase,
		              context.role, context.state };
	uint64_t key = hash_bytes(HASH_START, fields, sizeof fields);
	uint32_t *node = map_get(&profile->context_nodes, key);
	if (node)
		return *node;
	profile->contexts = xgrow(profile->contexts, &profile->context_capacity,
	                          profile->context_count + 1, sizeof context);
	profile->contexts[profile->context_count] = context;
	node = xmalloc(sizeof *node);
	*node = tree_child(&profile->tree, TREE_ROOT, (uint32_t)profile->context_count++);
	map_put(&profile->context_nodes, key, node);
	return *node;
}

static uint32_t marker_node(struct profile *profile, uint32_t parent, const char *name)
{
	return tree_child(&profile->tree, parent, symbols_marker(&profile->symbols, name)->number);
}

static uint32_t leaf_node(struct profile *profile, uint32_t node, const json_t *stack)
{
	const json_t *frames = json_object_get(stack, "frames");
	if (json_array_size(frames) == 0)
		return marker_node(profile, node, NO_STACK);
	if (field_true(stack, "truncated"))
		node = marker_node(profile, node, "[truncated]");
	for (size_t i = json_array_size(frames); i-- > 0;) {
		bool may_add = profile->tree.count < MAX_NODES;
		const struct location *location =
			symbols_frame(&profile->symbols, json_array_get(frames, i), may_add);
		if (!may_add && !(location && tree_find(&profile->tree, node, location->number))) {
			profile->overflowed = true;
			return marker_node(profile, node, "[further frames]");
		}
		node = tree_child(&profile->tree, node, location->number);
	}
	return node;
}

static bool weight_of(const json_t *object, const char *key, double *weight)
{
	double value;
	bool sound = field_real(object, key, &value) && value >= 0 && value < MAX_WEIGHT;
	*weight = sound ? value : 0;
	return sound;
}

/* `timing` has the state and the ms: it is the stack itself, or one of its requests. */
static void add_weight(struct profile *profile, const json_t *stack, const json_t *timing,
                       double samples)
{
	struct subject *subject = subject_of_stack(profile, stack);
	struct share share = { .launch = launch_key(stack), .samples = samples };
	struct context context = { .subject = subject, .state = STATE_UNTIMED };
	if (field_is(timing, "state", "running") && weight_of(timing, "ms", &share.ms))
		context.state = STATE_RUNNING;
	else if (field_is(timing, "state", "blocked") && weight_of(timing, "ms", &share.ms))
		context.state = STATE_BLOCKED;
	share.node = leaf_node(profile, context_node(profile, stack, context), stack);
	share.stackless = json_array_size(json_object_get(stack, "frames")) == 0;
	profile->tree.nodes[share.node].own[WEIGHT_SAMPLES] += samples;
	profile->tree.nodes[share.node].own[WEIGHT_MS] += share.ms;
	subject->samples += samples;
	subject->stackless += share.stackless ? samples : 0;
	subject->untimed += context.state == STATE_UNTIMED ? samples : 0;
	subject->timed |= context.state == STATE_RUNNING;
	if (profile->keeps_launches && subject->in_launch)
		memcpy(spool_push(&profile->by_launch, sizeof share), &share, sizeof share);
}

static void add_stack(struct profile *profile, const json_t *stack)
{
	const json_t *requests = json_object_get(stack, "requests");
	double samples;
	weight_of(stack, "samples", &samples);
	/* With --each, one stack may answer requests in either state. */
	if (field_text(stack, "state") || json_array_size(requests) == 0)
		add_weight(profile, stack, stack, samples);
	else
		for (size_t i = 0; i < json_array_size(requests); i++)
			add_weight(profile, stack, json_array_get(requests, i), 1);
}

void profile_add(struct profile *profile, const struct record *record)
{
	profile->gated |= record->type == RECORD_GATE;
	if (record->type == RECORD_LAUNCH) {
		/* A baseline may have had the same launch. */
		free(map_remove(&profile->launches, launch_key(record->json)));
		launch_of(profile, record->json);
	} else if (record->type == RECORD_STACK) {
		add_stack(profile, record->json);
	}
}

bool profile_has_groups(const struct profile *profile)
{
	size_t groups = 0;
	for (size_t i = 0; i < profile->subject_count; i++)
		groups += profile->subjects[i]->launches && !profile->subjects[i]->warmup;
	return groups > 1;
}

size_t profile_add_side(struct profile *profile, const json_t *launches, double *ms,
                        struct subject *side)
{
	struct map wanted = { 0 }, found = { 0 };
	for (size_t i = 0; i < json_array_size(launches); i++)
		map_put(&wanted, launch_key(json_array_get(launches, i)), profile);
	/* Each share goes back in the queue, for the next side. */
	for (size_t left = profile->by_launch.count; left; left--) {
		struct share share;
		memcpy(&share, spool_front(&profile->by_launch), sizeof share);
		spool_pop(&profile->by_launch);
		memcpy(spool_push(&profile->by_launch, sizeof share), &share, sizeof share);
		if (!map_get(&wanted, share.launch))
			continue;
		map_put(&found, share.launch, profile);
		ms[share.node] += share.ms;
		side->samples += share.samples;
		side->stackless += share.stackless ? share.samples : 0;
	}
	size_t count = found.count;
	map_clear(&wanted, NULL);
	map_clear(&found, NULL);
	return count;
}

const char *context_phase(const struct context *context)
{
	return context->phase < PHASE_COUNT  ? part_key(context->phase)
	       : context->subject->in_launch ? "[between phases]"
	                                     : "[no launch]";
}

void profile_free(struct profile *profile)
{
	for (size_t i = 0; i < profile->subject_count; i++) {
		free(profile->subjects[i]->name);
		json_decref(profile->subjects[i]->labels);
	}
	map_clear(&profile->subjects_by_name, free);
	map_clear(&profile->context_nodes, free);
	map_clear(&profile->launches, free);
	free(profile->subjects);
	free(profile->contexts);
	symbols_free(&profile->symbols);
	tree_free(&profile->tree);
	spool_free(&profile->by_launch);
}
