#include "extras/kdt-report/model/profile.h"

#include <math.h>
#include <string.h>

#include "common/engine/repeats.h"
#include "common/ndjson/field.h"
#include "extras/kdt-report/model/parts.h"
#include "extras/kdt-report/text/phrase.h"

#define MAX_WEIGHT 1e12     /* more is no measurement, and sums of less stay exact enough */
#define FIRST_LEAST 0.00005 /* of a tree that is too large; see struct call_tree */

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

/* What one record added to one stack. */
struct launch_weight {
	uint64_t launch; /* outside launches, the key of the capture */
	uint32_t stack, pass;
	double samples, ms;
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
	launch->lossy = json_array_size(json_object_get(record, "gaps")) > 0;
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
	struct launch_weight *weight = spool_push(&self->by_launch, sizeof *weight);
	*weight =
		(struct launch_weight){ launch_key(record), (uint32_t)(stack - self->stacks.items),
		                        subject->in_launch ? 0 : pass_of(record), samples, ms };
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
	spool_free(&profile->by_launch);
}

static struct view empty_view(const struct profile *profile, bool timed)
{
	struct view_stack *stacks = xcalloc(profile->stacks.count, sizeof *stacks);
	return (struct view){ profile, .stacks = stacks, .timed = timed };
}

static void add_to_view(struct view *view, const struct profile_stack *stack,
                        const double weights[2])
{
	const struct stack_context *context = &view->profile->contexts.items[stack->context];
	const struct subject *subject = context->subject;
	bool blocked = view->timed && context->state == SAMPLE_BLOCKED;
	bool waits_matter =
		context->hang || (subject->in_launch && context->thread == LABEL_MAIN_THREAD);
	if ((blocked && !waits_matter) || weights[SIDE_NEW] + weights[SIDE_OLD] <= 0)
		return;
	view->stacks[view->count++] = (struct view_stack){
		stack,
		subject->in_launch ? LABEL_PHASE(context->phase) : context->process,
		context->thread,
		blocked,
		{ weights[SIDE_NEW], weights[SIDE_OLD] },
	};
	view->totals[SIDE_NEW] += weights[SIDE_NEW];
	view->totals[SIDE_OLD] += weights[SIDE_OLD];
	if (view->framework == NULL)
		view->framework = json_string_value(subject->framework);
}

static double per_launch(double weight, const struct subject *subject)
{
	return subject->launches ? weight / (double)subject->launches : weight;
}

struct view view_of_subject(const struct profile *profile, const struct subject *subject,
                            struct view_choice choice)
{
	struct view view = empty_view(profile, subject->timed);
	list_foreach(struct profile_stack, stack, &profile->stacks) {
		const struct stack_context *context = &profile->contexts.items[stack->context];
		double weights[2] = { per_launch(view.timed ? stack->ms : stack->samples,
			                         subject) };
		if (context->subject == subject && (context->hang || !choice.hangs) &&
		    (choice.scene == LABEL_NONE || choice.scene == context->scene))
			add_to_view(&view, stack, weights);
	}
	return view;
}

/* Adds up each stack's ms in those launches or passes, and counts their samples in `side`. */
static void add_side(struct profile *profile, const json_t *runs, double *ms, struct subject *side)
{
	struct map wanted = { 0 }, found = { 0 };
	struct spool *queue = &profile->by_launch;
	size_t i;
	json_t *run;
	json_array_foreach(runs, i, run)
		fingerprint_add(&wanted, launch_key(run) + pass_of(run));
	/* Each weight goes back in the queue, for the next side. */
	for (size_t left = queue->count; left; left--) {
		struct launch_weight weight = *(struct launch_weight *)spool_front(queue);
		spool_pop(queue);
		memcpy(spool_push(queue, sizeof weight), &weight, sizeof weight);
		/* A whole capture has every pass. */
		uint64_t key = weight.launch + (map_get(&wanted, weight.launch) ? 0 : weight.pass);
		if (!map_get(&wanted, key))
			continue;
		fingerprint_add(&found, key);
		ms[weight.stack] += weight.ms;
		side->samples += weight.samples;
		if (profile->stacks.items[weight.stack].charged == LABEL_NO_STACK)
			side->stackless += weight.samples;
	}
	side->launches = found.count;
	map_clear(&wanted, NULL);
	map_clear(&found, NULL);
}

struct view view_of_comparison(struct profile *profile, const json_t *comparison,
                               struct subject sides[2])
{
	struct view view = empty_view(profile, true);
	size_t count = profile->stacks.count;
	double *ms = xcalloc(2 * count, sizeof *ms); /* the new side's, and then the old one's */
	for (size_t side = 0; side < 2; side++) {
		const json_t *about = json_object_get(comparison, side == SIDE_NEW ? "new" : "old");
		const char *key = sides[side].in_launch ? "launches" : "passes";
		add_side(profile, json_object_get(about, key), ms + side * count, &sides[side]);
	}
	for (size_t i = 0; i < count; i++)
		add_to_view(&view, &profile->stacks.items[i],
		            (double[]){ per_launch(ms[i], &sides[SIDE_NEW]),
		                        per_launch(ms[count + i], &sides[SIDE_OLD]) });
	free(ms);
	return view;
}

const char *view_name(const struct view *view, uint32_t label)
{
	if (label < LABEL_PHASE(0) || label > LABEL_PHASE(PHASE_COUNT))
		return label_name(view->profile, label);
	return label == LABEL_PHASE(PHASE_COUNT)
	               ? "Between phases"
	               : phase_name((enum phase)(label - LABEL_PHASE(0)), view->framework);
}

/* A stack's way down from the root. Sorted, those through one node stand together. */
struct call_path {
	const uint32_t *labels;
	size_t depth;
	const double *weights;
};

/* The paths through a node. */
struct path_range {
	size_t first, end, depth;
};

static int by_labels(const void *a, const void *b)
{
	const struct call_path *left = a, *right = b;
	for (size_t i = 0; i < left->depth && i < right->depth; i++)
		if (left->labels[i] != right->labels[i])
			return ORDER(left->labels[i], right->labels[i]);
	return left->depth != right->depth ? ORDER(left->depth, right->depth)
	                                   : ORDER(left->weights, right->weights);
}

static struct call_path write_path(const struct view *view, const struct view_stack *shown,
                                   bool without_system, uint32_t *labels)
{
	const struct profile_stack *stack = shown->stack;
	size_t depth = 0;
	labels[depth++] = shown->part;
	labels[depth++] = shown->thread;
	for (size_t i = 0; i < stack->depth; i++) {
		uint32_t label = view->profile->labels.items[stack->first + i];
		const struct code_function *function =
			without_system ? label_function(view->profile, label) : NULL;
		if (function == NULL || code_is_charged(function))
			labels[depth++] = label;
	}
	if (without_system && (stack->charged & LABEL_KIND) == LABEL_LIBRARY)
		labels[depth++] = stack->charged;
	if (shown->blocked)
		labels[depth++] = LABEL_BLOCKED;
	return (struct call_path){ labels, depth, shown->weights };
}

/* Breadth first, with the nodes as the queue. False if `max_nodes` are too few for `least`. */
static bool grow_tree(struct call_tree *tree, const struct call_path *paths,
                      struct path_range *ranges, size_t max_nodes, double least)
{
	const double *all = tree->nodes[0].totals;
	tree->count = 1;
	tree->least = 0;
	for (uint32_t parent = 0; parent < tree->count; parent++) {
		struct path_range range = ranges[parent];
		size_t at = range.first;
		while (at < range.end && paths[at].depth == range.depth)
			at++;
		while (at < range.end) {
			struct call_node node = { parent, paths[at].labels[range.depth], { 0 } };
			size_t first = at;
			for (; at < range.end && paths[at].labels[range.depth] == node.label; at++)
				for (size_t side = 0; side < 2; side++)
					node.totals[side] += paths[at].weights[side];
			if (node.totals[SIDE_NEW] <= least * all[SIDE_NEW] &&
			    node.totals[SIDE_OLD] <= least * all[SIDE_OLD]) {
				tree->least = least;
				continue;
			}
			if (tree->count == max_nodes)
				return least >= 0.5; /* one stack is that deep, and is cut */
			ranges[tree->count] = (struct path_range){ first, at, range.depth + 1 };
			tree->nodes[tree->count++] = node;
		}
	}
	return true;
}

struct call_tree view_tree(const struct view *view, bool without_system, size_t max_nodes)
{
	size_t room = 1, used = 0;
	for (size_t i = 0; i < view->count; i++)
		room += view->stacks[i].stack->depth + 4; /* part, thread, library and blocked */
	max_nodes = max_nodes < room ? max_nodes : room;
	uint32_t *labels = xcalloc(room, sizeof *labels);
	struct call_path *paths = xcalloc(view->count, sizeof *paths);
	struct path_range *ranges = xcalloc(max_nodes, sizeof *ranges);
	struct call_tree tree = { .nodes = xcalloc(max_nodes, sizeof *tree.nodes) };
	for (size_t i = 0; i < view->count; i++) {
		paths[i] = write_path(view, &view->stacks[i], without_system, labels + used);
		used += paths[i].depth;
	}
	qsort(paths, view->count, sizeof *paths, by_labels);
	memcpy(tree.nodes[0].totals, view->totals, sizeof view->totals);
	ranges[0].end = view->count;
	for (double least = 0; !grow_tree(&tree, paths, ranges, max_nodes, least);)
		least = fmax(2 * least, FIRST_LEAST);
	free(ranges);
	free(paths);
	free(labels);
	return tree;
}

static int by_charge(const void *a, const void *b)
{
	const struct view_stack *left = a, *right = b;
	const struct profile_stack *one = left->stack, *other = right->stack;
	int orders[] = { ORDER(left->part, right->part), ORDER(left->thread, right->thread),
		         ORDER(one->charged, other->charged), ORDER(one->beneath, other->beneath),
		         ORDER(one->line, other->line) };
	for (size_t i = 0; i < COUNT_OF(orders); i++)
		if (orders[i])
			return orders[i];
	return ORDER(one, other);
}

static int by_part_and_weight(const void *a, const void *b)
{
	const struct function_cost *left = a, *right = b;
	int order = ORDER(left->part, right->part);
	order = order ? order : ORDER(right->self + right->blocked, left->self + left->blocked);
	order = order ? order : ORDER(left->label, right->label);
	return order ? order : ORDER(left->thread, right->thread);
}

/* No label's number reaches 2^28, which leaves bits for the thread. */
static uint64_t cost_key(const struct view_stack *shown, uint32_t label)
{
	return (uint64_t)(shown->part ^ (shown->thread & 3) << 28) << 32 | label;
}

/* Adds up the stacks at the front that have one charge, in by_charge's order. Returns how many. */
static size_t add_up(struct function_cost *cost, const struct view_stack *stacks, size_t count)
{
	double in_library = 0, on_line = 0, heaviest_line = 0;
	size_t i = 0;
	*cost = (struct function_cost){ stacks->part, stacks->thread, stacks->stack->charged,
		                        .beneath = LABEL_NONE };
	for (; i < count &&
	       cost_key(&stacks[i], stacks[i].stack->charged) == cost_key(stacks, cost->label);
	     i++) {
		const struct profile_stack *stack = stacks[i].stack,
					   *last = stacks[i - (i > 0)].stack;
		double weight = stacks[i].weights[SIDE_NEW];
		*(stacks[i].blocked ? &cost->blocked : &cost->self) += weight;
		in_library = weight + (stack->beneath == last->beneath ? in_library : 0);
		on_line = weight + (stack->line == last->line ? on_line : 0);
		if (stack->beneath != LABEL_NONE && in_library > cost->in_library) {
			cost->beneath = stack->beneath;
			cost->in_library = in_library;
		}
		if (on_line > heaviest_line) {
			cost->line = stack->line;
			heaviest_line = on_line;
		}
	}
	return i;
}

static void add_totals(const struct profile *profile, const struct view_stack *stacks, size_t count,
                       const struct map *costs)
{
	for (size_t i = 0; i < count; i++) {
		const struct profile_stack *stack = stacks[i].stack;
		for (size_t k = 0; k <= stack->depth && !stacks[i].blocked; k++) {
			uint32_t label = k < stack->depth ? profile->labels.items[stack->first + k]
			                                  : stack->charged;
			struct function_cost *cost = map_get(costs, cost_key(&stacks[i], label));
			if (cost && cost->last_counted != i + 1) {
				cost->total += stacks[i].weights[SIDE_NEW];
				cost->last_counted = i + 1;
			}
		}
	}
}

struct function_cost *view_costs(const struct view *view, bool by_part, size_t *count)
{
	struct view_stack *stacks = xcalloc(view->count, sizeof *stacks);
	struct function_cost *costs = xcalloc(view->count, sizeof *costs);
	struct map by_key = { 0 };
	for (size_t i = 0; i < view->count; i++) {
		stacks[i] = view->stacks[i];
		if (!by_part)
			stacks[i].part = stacks[i].thread = LABEL_NONE;
	}
	qsort(stacks, view->count, sizeof *stacks, by_charge);
	*count = 0;
	for (size_t i = 0; i < view->count; ++*count) {
		map_put(&by_key, cost_key(&stacks[i], stacks[i].stack->charged), &costs[*count]);
		i += add_up(&costs[*count], stacks + i, view->count - i);
	}
	add_totals(view->profile, stacks, view->count, &by_key);
	qsort(costs, *count, sizeof *costs, by_part_and_weight);
	map_clear(&by_key, NULL);
	free(stacks);
	return costs;
}
