/* Collects stacks, within bounds. */
#include "common/engine/repeats.h"
#include "extras/kdt-report/model/model.h"

#define MAX_WEIGHT 1e12 /* more is no measurement, and sums of less stay exact enough */

enum {
	MAX_SUBJECTS = 256,
	MAX_CONTEXTS = 65536,
	MAX_LAUNCHES = 16384, /* that are remembered; their stacks follow them at once */
	MAX_NAME_BYTES = 80 << 20,
	/* Past either, a new stack is cut above its charged frame. Past thrice, it has none. */
	MAX_LABELS = 4 << 20,
	MAX_STACKS = 1 << 18,
	MAX_ALIASES = 2, /* that are named */
};

struct sampled_launch {
	struct subject *subject;
	bool lossy, failed, counted;
};

static uint64_t hash_words(uint64_t hash, const uint32_t *words, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		hash = (hash ^ words[i]) * UINT64_C(0x9e3779b97f4a7c15);
		hash ^= hash >> 29;
	}
	return hash;
}

static struct subject *subject_of(struct profile *self, const char *name, const json_t *record,
                                  bool in_launch, bool warmup)
{
	uint64_t key = hash_text(HASH_START + in_launch + 2u * warmup, name);
	struct subject *subject = map_get(&self->subject_places, key);
	if (subject)
		return subject;
	if (record && self->subjects.count >= MAX_SUBJECTS)
		return subject_of(self, "all further groups", NULL, in_launch, warmup);
	subject = map_obtain(&self->subject_places, key, sizeof *subject);
	*subject = (struct subject){ .name = xstrdup(name),
		                     .labels = field_ref(record, "labels"),
		                     .framework = field_ref(record, "framework"),
		                     .in_launch = in_launch,
		                     .warmup = warmup };
	list_add(&self->subjects, subject);
	return subject;
}

/* A stack whose launch was filtered out stands in for it. */
static struct sampled_launch *launch_of(struct profile *self, const json_t *record)
{
	struct sampled_launch *launch = map_get(&self->launches, launch_key(record));
	if (launch)
		return launch;
	if (self->launches.count == MAX_LAUNCHES)
		map_clear(&self->launches, free);
	bool old = self->gated && record_type_of(record) == RECORD_STACK;
	const char *name = phrase_join(launch_group(record), ", ", old ? "old" : NULL);
	launch = map_obtain(&self->launches, launch_key(record), sizeof *launch);
	launch->subject = subject_of(self, name, record, true, !launch_is_run(record));
	launch->lossy = field_count(record, "gaps") > 0;
	launch->failed = field_true(record, "failed");
	return launch;
}

static struct subject *subject_of_stack(struct profile *self, const json_t *stack)
{
	uint64_t ticks;
	if (!field_u64(stack, "startTicks", &ticks)) {
		bool old = field_true(stack, "baseline");
		const char *name = phrase_join(OUTSIDE, ", ", phrase_origin(stack));
		struct subject *subject = subject_of(
			self, phrase_join(name, ", ", old ? "old" : NULL), stack, false, false);
		subject->baseline |= old;
		return subject;
	}
	struct sampled_launch *launch = launch_of(self, stack);
	if (!launch->counted) {
		launch->subject->launches++;
		launch->subject->lossy += launch->lossy;
		launch->subject->failed += launch->failed;
		launch->counted = true;
	}
	return launch->subject;
}

static uint32_t context_of(struct profile *self, const json_t *stack, enum sample_state state)
{
	bool full = self->contexts.count >= MAX_CONTEXTS;
	const char *process = full ? "[further processes]" : phrase_process(stack);
	const char *scene = full ? NULL : phrase_field(stack, "scene", NULL);
	const json_t *main = json_object_get(stack, "mainThread");
	struct stack_context context = {
		.subject = subject_of_stack(self, stack),
		.process = LABEL_NAME + intern_add(&self->names, process ? process : "[unknown]"),
		.scene = scene ? LABEL_NAME + intern_add(&self->names, scene) : LABEL_NONE,
		.thread = LABEL_ANY_THREAD,
		.phase = phase_in(stack, "phase"),
		.state = state,
		.hang = field_true(stack, "hang"),
	};
	if (json_is_boolean(main))
		context.thread = json_is_true(main) ? LABEL_MAIN_THREAD : LABEL_OTHER_THREADS;
	uint32_t words[] = { context.process, context.scene, context.thread,
		             context.phase,   state,         context.hang };
	uint64_t key = fingerprint_join((uintptr_t)context.subject, 0);
	size_t place = map_number(&self->context_places, hash_words(key, words, COUNT_OF(words)));
	if (place == self->contexts.count)
		list_add(&self->contexts, context);
	return (uint32_t)place;
}

static uint32_t frame_place(struct profile *self, struct stack_frame frame)
{
	uint64_t fields[] = { (uintptr_t)frame.function,
		              (uintptr_t)frame.image,
		              frame.address,
		              frame.offset,
		              frame.line,
		              frame.inlined };
	size_t place =
		map_number(&self->frame_places, hash_bytes(HASH_START, fields, sizeof fields));
	if (place == self->frames.count)
		list_add(&self->frames, frame);
	return (uint32_t)place;
}

/*
 * Writes a marker, unless it is LABEL_NONE, and the innermost `count` of the reader's frames past
 * the end of `labels`. Returns the key of that stack.
 */
static uint64_t draft(struct profile *self, struct profile_stack *stack, uint32_t marker,
                      size_t count)
{
	size_t depth = count + (marker != LABEL_NONE), size = depth << self->keeps_frames;
	self->labels.items = xgrow(self->labels.items, &self->labels.room,
	                           self->labels.count + size, sizeof marker);
	uint32_t *labels = self->labels.items + self->labels.count;
	const struct stack_frame *frames = self->reader.frames, of_marker = { .line = marker };
	for (size_t i = 0; i < depth; i++) {
		labels[depth - 1 - i] = i < count ? frames[i].function->number : marker;
		if (self->keeps_frames)
			labels[size - 1 - i] = frame_place(self, i < count ? frames[i] : of_marker);
	}
	stack->first = (uint32_t)self->labels.count;
	stack->depth = (uint32_t)depth;
	uint32_t words[] = { stack->context, stack->line };
	return hash_words(hash_words(HASH_START, words, COUNT_OF(words)), labels, size);
}

/* The stack that the reader holds. */
static struct profile_stack *stack_of(struct profile *self, uint32_t context, bool truncated)
{
	const struct stack_frame *frames = self->reader.frames;
	size_t count = self->reader.count, charged = stack_charged(frames, count);
	struct profile_stack stack = { context, .charged = LABEL_NO_STACK, .beneath = LABEL_NONE };
	if (charged > 0) {
		const char *image = frames[0].function->image;
		stack.charged =
			LABEL_LIBRARY + intern_add(&self->names, image ? image : "[system]");
	}
	if (charged < count) {
		stack.beneath = charged > 0 ? stack.charged : LABEL_NONE;
		stack.charged = frames[charged].function->number;
		stack.line = frames[charged].line;
	}
	uint32_t marker = truncated ? LABEL_TRUNCATED : LABEL_NONE;
	uint64_t key = draft(self, &stack, count ? marker : LABEL_NO_STACK, count);
	size_t excess = (self->labels.count >> self->keeps_frames) / MAX_LABELS +
	                self->stacks.count / MAX_STACKS;
	if (excess && count && !map_get(&self->stack_places, key)) {
		self->overflowed = true;
		if (excess > 2)
			stack = (struct profile_stack){ context, .charged = LABEL_FURTHER,
				                        .beneath = LABEL_NONE };
		key = draft(self, &stack, LABEL_FURTHER, excess > 2 ? 0 : charged % count + 1);
	}
	size_t place = map_number(&self->stack_places, key);
	if (place == self->stacks.count) {
		list_add(&self->stacks, stack);
		self->labels.count += (size_t)stack.depth << self->keeps_frames;
	}
	return &self->stacks.items[place];
}

/* NaN unless it can be one. */
static double weight_of(const json_t *object, const char *key)
{
	double value = field_number(object, key);
	return value >= 0 && value < MAX_WEIGHT ? value : NAN;
}

uint32_t pass_of(const json_t *record)
{
	uint64_t pass = 0;
	field_u64(record, "sceneNumber", &pass);
	return (uint32_t)pass;
}

/* `timing` has the state and the ms: it is the record itself, or one of its requests. */
static void add_weight(struct profile *self, const json_t *record, const json_t *timing,
                       double samples)
{
	enum sample_state state = SAMPLE_UNTIMED;
	double ms = weight_of(timing, "ms");
	if (field_is(timing, "state", "running") && !isnan(ms))
		state = SAMPLE_RUNNING;
	else if (field_is(timing, "state", "blocked") && !isnan(ms))
		state = SAMPLE_BLOCKED;
	else
		ms = 0;
	struct profile_stack *stack =
		stack_of(self, context_of(self, record, state), field_true(record, "truncated"));
	const struct stack_context *context = &self->contexts.items[stack->context];
	struct subject *subject = context->subject;
	stack->samples += samples;
	stack->ms += ms;
	subject->samples += samples;
	subject->stackless += stack->charged == LABEL_NO_STACK ? samples : 0;
	subject->untimed += state == SAMPLE_UNTIMED ? samples : 0;
	subject->timed |= state == SAMPLE_RUNNING || (state == SAMPLE_BLOCKED && context->hang);
	bool judged = self->gated && context->thread == LABEL_MAIN_THREAD &&
	              (state != SAMPLE_BLOCKED || context->hang);
	if (!self->keeps_launches || !(subject->in_launch || judged))
		return;
	struct launch_weight weight = { launch_key(record), (uint32_t)(stack - self->stacks.items),
		                        subject->in_launch ? 0 : pass_of(record), samples, ms };
	store_add(&self->by_launch, &weight, sizeof weight);
}

static void add_stack(struct profile *self, const struct record *record)
{
	const json_t *stack = record->json, *requests = json_object_get(stack, "requests");
	self->reader.names_offsets = true;
	self->overflowed |= self->reader.closed = self->reader.bytes > MAX_NAME_BYTES;
	stack_read(&self->reader, record);
	/* With --each, one stack may answer requests in either state. */
	if (field_text(stack, "state") || json_array_size(requests) == 0)
		add_weight(self, stack, stack, fmax(0, weight_of(stack, "samples")));
	else
		item_foreach(requests, i, request)
			add_weight(self, stack, request, 1);
}

void profile_add(struct profile *profile, const struct record *record)
{
	profile->gated |= record->type == RECORD_GATE;
	if (record->type == RECORD_LAUNCH) {
		/* A baseline may have had the same launch. */
		free(map_remove(&profile->launches, launch_key(record->json)));
		launch_of(profile, record->json);
	} else if (record->type == RECORD_STACK &&
	           (profile->keeps_launches || !field_true(record->json, "baseline"))) {
		add_stack(profile, record);
	}
}

const struct code_function *label_function(const struct profile *profile, uint32_t label)
{
	return (label & LABEL_KIND) == LABEL_FUNCTION ? profile->reader.functions[label] : NULL;
}

static const char *function_name(const struct code_function *function)
{
	const char *name = phrase("%s", function->name);
	size_t count = 0;
	for (const char *alias = function->aliases; alias; alias = strchr(alias, '\n')) {
		alias += count > 0;
		if (++count <= MAX_ALIASES)
			name = phrase("%s or %.*s", name, (int)strcspn(alias, "\n"), alias);
	}
	return count > MAX_ALIASES ? phrase("%s or %zu more", name, count - MAX_ALIASES) : name;
}

const char *label_name(const struct profile *profile, uint32_t label)
{
	static const char *const markers[] = {
		"main thread", "other threads", "any thread",       "[blocked]",
		NO_STACK,      "[truncated]",   "[further frames]", "",
	};
	if (label_function(profile, label))
		return function_name(label_function(profile, label));
	if ((label & LABEL_KIND) == LABEL_MARKER)
		return markers[label - LABEL_MAIN_THREAD];
	return phrase("%s", intern_text(&profile->names, label & ~LABEL_KIND));
}

void profile_free(struct profile *profile)
{
	list_foreach(struct subject *, subject, &profile->subjects) {
		free((*subject)->name);
		json_decref((*subject)->labels);
		json_decref((*subject)->framework);
	}
	map_clear(&profile->subject_places, free);
	map_clear(&profile->context_places, NULL);
	map_clear(&profile->stack_places, NULL);
	map_clear(&profile->frame_places, NULL);
	map_clear(&profile->launches, free);
	free(profile->subjects.items);
	free(profile->contexts.items);
	free(profile->stacks.items);
	free(profile->frames.items);
	free(profile->labels.items);
	intern_free(&profile->names);
	stack_reader_free(&profile->reader);
	store_free(&profile->by_launch);
}
