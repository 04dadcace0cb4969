#include "extras/kdt-report/model/profile.h"

#include <string.h>

#include "common/base/alloc.h"
#include "common/ndjson/field.h"
#include "extras/kdt-report/model/parts.h"
#include "extras/kdt-report/text/phrase.h"

#define MAX_WEIGHT 1e12 /* more is no measurement, and sums of less stay exact enough */

enum {
	MAX_SUBJECTS = 256,
	MAX_CONTEXTS = 65536,
	MAX_LAUNCHES = 16384, /* that are remembered; their stacks follow them at once */
	MAX_NAME_BYTES = 80 << 20,
	/* Past either, a new stack keeps only the frames from the charged one in. Past thrice,
	 * none. */
	MAX_LABELS = 4 << 20,
	MAX_STACKS = 1 << 18,
	MAX_ALIASES = 2, /* that are named */
};

struct sampled_launch {
	struct subject *subject;
	bool lossy, failed, counted;
};

/* What one record added to one stack. */
struct launch_weight {
	uint64_t launch; /* outside launches, the key of the capture */
	uint32_t stack, pass;
	double samples, ms;
};

/* The place that `key` has among `*count` items. A new key gets the next, and adds to the count. */
static uint32_t place_of(struct map *places, uint64_t key, size_t *count)
{
	size_t place = map_number(places, key);
	*count = places->count;
	return (uint32_t)place;
}

static uint64_t hash_words(uint64_t hash, const uint32_t *words, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		hash = (hash ^ words[i]) * UINT64_C(0x9e3779b97f4a7c15);
		hash ^= hash >> 29;
	}
	return hash;
}

static uint32_t name_number(struct profile *self, const char *name)
{
	size_t known = self->name_count;
	uint32_t number = place_of(&self->name_places, hash_bytes(HASH_START, name, strlen(name)),
	                           &self->name_count);
	self->names = xgrow(self->names, &self->name_room, self->name_count, sizeof(char *));
	if (number == known)
		self->names[number] = xstrdup(name);
	return number;
}

static struct subject *subject_of(struct profile *self, const char *name, const json_t *record,
                                  bool in_launch, bool warmup)
{
	uint64_t key = hash_bytes(HASH_START + in_launch + 2u * warmup, name, strlen(name));
	struct subject *subject = map_get(&self->subject_places, key);
	if (subject)
		return subject;
	if (record && self->subject_count >= MAX_SUBJECTS)
		return subject_of(self, "all further groups", NULL, in_launch, warmup);
	subject = xmalloc(sizeof *subject);
	*subject = (struct subject){ .name = xstrdup(name),
		                     .labels = field_ref(record, "labels"),
		                     .framework = field_ref(record, "framework"),
		                     .in_launch = in_launch,
		                     .warmup = warmup };
	self->subjects = xgrow(self->subjects, &self->subject_room, self->subject_count + 1,
	                       sizeof(struct subject *));
	self->subjects[self->subject_count++] = subject;
	map_put(&self->subject_places, key, subject);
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
	launch = xmalloc(sizeof *launch);
	*launch = (struct sampled_launch){
		.subject = subject_of(self,
		                      phrase_join(launch_group(record), ", ", old ? "old" : NULL),
		                      record, true, !launch_is_run(record)),
		.lossy = json_array_size(json_object_get(record, "gaps")) > 0,
		.failed = field_true(record, "failed"),
	};
	map_put(&self->launches, launch_key(record), launch);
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
	bool full = self->context_count >= MAX_CONTEXTS;
	const char *process = full ? "[further processes]" : phrase_process(stack);
	const char *scene = full ? NULL : phrase_field(stack, "scene", NULL);
	const json_t *main = json_object_get(stack, "mainThread");
	struct stack_context context = {
		.subject = subject_of_stack(self, stack),
		.process = LABEL_NAME + name_number(self, process ? process : "[unknown]"),
		.scene = scene ? LABEL_NAME + name_number(self, scene) : LABEL_NONE,
		.thread = json_is_true(main)    ? LABEL_MAIN_THREAD
		          : json_is_false(main) ? LABEL_OTHER_THREADS
		                                : LABEL_ANY_THREAD,
		.phase = phase_in(stack, "phase"),
		.state = state,
		.hang = field_true(stack, "hang"),
	};
	uint32_t words[] = { context.process, context.scene, context.thread,
		             context.phase,   state,         context.hang };
	uint64_t key = hash_bytes(HASH_START, &context.subject, sizeof(struct subject *));
	uint32_t place = place_of(&self->context_places, hash_words(key, words, COUNT_OF(words)),
	                          &self->context_count);
	self->contexts =
		xgrow(self->contexts, &self->context_room, self->context_count, sizeof context);
	self->contexts[place] = context;
	return place;
}

static uint32_t frame_place(struct profile *self, const struct stack_frame *frame)
{
	uint64_t fields[] = { (uintptr_t)frame->function,
		              (uintptr_t)frame->image,
		              frame->address,
		              frame->offset,
		              frame->line,
		              frame->inlined };
	uint32_t place =
		place_of(&self->frame_places, hash_bytes(HASH_START, fields, sizeof fields),
	                 &self->frame_count);
	self->frames = xgrow(self->frames, &self->frame_room, self->frame_count, sizeof *frame);
	self->frames[place] = *frame;
	return place;
}

static uint32_t library_label(struct profile *self, const struct code_function *function)
{
	return LABEL_LIBRARY + name_number(self, function->image ? function->image : "[system]");
}

/*
 * Writes a marker, unless it is LABEL_NONE, and the innermost `count` of the reader's frames past
 * the end of `labels`. Returns the key of that stack.
 */
static uint64_t draft(struct profile *self, struct profile_stack *stack, uint32_t marker,
                      size_t count)
{
	size_t depth = count + (marker != LABEL_NONE), size = depth << self->keeps_frames;
	self->labels =
		xgrow(self->labels, &self->label_room, self->label_count + size, sizeof marker);
	uint32_t *labels = self->labels + self->label_count;
	for (size_t i = 0; i < depth; i++) {
		const struct stack_frame *frame = i < count
		                                          ? &self->reader.frames[i]
		                                          : &(struct stack_frame){ .line = marker };
		labels[depth - 1 - i] = i < count ? frame->function->number : marker;
		if (self->keeps_frames)
			labels[size - 1 - i] = frame_place(self, frame);
	}
	stack->first = (uint32_t)self->label_count;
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
	if (charged < count) {
		stack.charged = frames[charged].function->number;
		stack.line = frames[charged].line;
	}
	if (charged > 0)
		*(charged < count ? &stack.beneath : &stack.charged) =
			library_label(self, frames[0].function);
	uint64_t key = draft(self, &stack,
	                     count == 0  ? LABEL_NO_STACK
	                     : truncated ? LABEL_TRUNCATED
	                                 : LABEL_NONE,
	                     count);
	size_t excess = (self->label_count >> self->keeps_frames) / MAX_LABELS +
	                self->stack_count / MAX_STACKS;
	if (excess && count && !map_get(&self->stack_places, key)) {
		self->overflowed = true;
		if (excess > 2)
			stack = (struct profile_stack){ context, .charged = LABEL_FURTHER,
				                        .beneath = LABEL_NONE };
		key = draft(self, &stack, LABEL_FURTHER, excess > 2 ? 0 : charged % count + 1);
	}
	size_t known = self->stack_count,
	       place = place_of(&self->stack_places, key, &self->stack_count);
	self->stacks = xgrow(self->stacks, &self->stack_room, self->stack_count, sizeof stack);
	if (place == known) {
		self->stacks[place] = stack;
		self->label_count += (size_t)stack.depth << self->keeps_frames;
	}
	return &self->stacks[place];
}

static bool weight_of(const json_t *object, const char *key, double *weight)
{
	double value;
	bool sound = field_real(object, key, &value) && value >= 0 && value < MAX_WEIGHT;
	*weight = sound ? value : 0;
	return sound;
}

static uint32_t pass_of(const json_t *record)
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
	double ms = 0;
	if (field_is(timing, "state", "running") && weight_of(timing, "ms", &ms))
		state = SAMPLE_RUNNING;
	else if (field_is(timing, "state", "blocked") && weight_of(timing, "ms", &ms))
		state = SAMPLE_BLOCKED;
	struct profile_stack *stack =
		stack_of(self, context_of(self, record, state), field_true(record, "truncated"));
	const struct stack_context *context = &self->contexts[stack->context];
	struct subject *subject = context->subject;
	stack->samples += samples;
	stack->ms += ms;
	subject->samples += samples;
	subject->stackless += stack->charged == LABEL_NO_STACK ? samples : 0;
	subject->untimed += state == SAMPLE_UNTIMED ? samples : 0;
	subject->timed |= state == SAMPLE_RUNNING || (state == SAMPLE_BLOCKED && context->hang);
	if (self->keeps_launches &&
	    (subject->in_launch || (self->gated && context->thread == LABEL_MAIN_THREAD &&
	                            (state != SAMPLE_BLOCKED || context->hang))))
		*(struct launch_weight *)spool_push(&self->by_launch,
		                                    sizeof(struct launch_weight)) =
			(struct launch_weight){ launch_key(record),
			                        (uint32_t)(stack - self->stacks),
			                        subject->in_launch ? 0 : pass_of(record), samples,
			                        ms };
}

static void add_stack(struct profile *self, const struct record *record)
{
	const json_t *stack = record->json, *requests = json_object_get(stack, "requests");
	double samples;
	self->reader.names_offsets = true;
	self->overflowed |= self->reader.closed = self->reader.bytes > MAX_NAME_BYTES;
	stack_read(&self->reader, record);
	weight_of(stack, "samples", &samples);
	/* With --each, one stack may answer requests in either state. */
	if (field_text(stack, "state") || json_array_size(requests) == 0)
		add_weight(self, stack, stack, samples);
	else
		for (size_t i = 0; i < json_array_size(requests); i++)
			add_weight(self, stack, json_array_get(requests, i), 1);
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

void profile_add_side(struct profile *profile, const json_t *launches, double *ms,
                      struct subject *side)
{
	struct map wanted = { 0 }, found = { 0 };
	for (size_t i = 0; i < json_array_size(launches); i++) {
		const json_t *run = json_array_get(launches, i);
		map_put(&wanted, launch_key(run) + pass_of(run), profile);
	}
	/* Each weight goes back in the queue, for the next side. */
	for (size_t left = profile->by_launch.count; left; left--) {
		struct launch_weight weight =
			*(struct launch_weight *)spool_front(&profile->by_launch);
		spool_pop(&profile->by_launch);
		*(struct launch_weight *)spool_push(&profile->by_launch, sizeof weight) = weight;
		/* A whole capture has every pass. */
		uint64_t run = weight.launch + (map_get(&wanted, weight.launch) ? 0 : weight.pass);
		if (!map_get(&wanted, run))
			continue;
		map_put(&found, run, profile);
		ms[weight.stack] += weight.ms;
		side->samples += weight.samples;
		if (profile->stacks[weight.stack].charged == LABEL_NO_STACK)
			side->stackless += weight.samples;
	}
	side->launches = found.count;
	map_clear(&wanted, NULL);
	map_clear(&found, NULL);
}

const struct code_function *label_function(const struct profile *profile, uint32_t label)
{
	return (label & LABEL_KIND) == LABEL_FUNCTION ? profile->reader.functions[label] : NULL;
}

static const char *function_name(const struct code_function *function)
{
	const char *name = phrase("%s", function->name), *alias = function->aliases;
	size_t count = 0;
	for (; alias; alias = strchr(alias, '\n') ? strchr(alias, '\n') + 1 : NULL)
		if (++count <= MAX_ALIASES)
			name = phrase("%s or %.*s", name, (int)strcspn(alias, "\n"), alias);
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
	return phrase("%s", profile->names[label & ~LABEL_KIND]);
}

void profile_free(struct profile *profile)
{
	struct map *places[] = { &profile->context_places, &profile->stack_places,
		                 &profile->frame_places, &profile->name_places };
	for (size_t i = 0; i < profile->subject_count; i++) {
		free(profile->subjects[i]->name);
		json_decref(profile->subjects[i]->labels);
		json_decref(profile->subjects[i]->framework);
	}
	for (size_t i = 0; i < profile->name_count; i++)
		free(profile->names[i]);
	for (size_t i = 0; i < COUNT_OF(places); i++)
		map_clear(places[i], NULL);
	map_clear(&profile->subject_places, free);
	map_clear(&profile->launches, free);
	free(profile->subjects);
	free(profile->contexts);
	free(profile->stacks);
	free(profile->frames);
	free(profile->labels);
	free(profile->names);
	stack_reader_free(&profile->reader);
	spool_free(&profile->by_launch);
}
