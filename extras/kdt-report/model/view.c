/* What a profile comes to: call trees, and the cost of each function. */
#include "common/engine/repeats.h"
#include "extras/kdt-report/model/model.h"

#define FIRST_LEAST 0.00005 /* of a tree that is too large; see struct call_tree */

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
static void add_side(const struct profile *profile, const json_t *runs, double *ms,
                     struct subject *side)
{
	struct map wanted = { 0 }, found = { 0 };
	struct store_reader reader = { .store = &profile->by_launch };
	struct launch_weight weight;
	item_foreach(runs, i, run)
		fingerprint_add(&wanted, launch_key(run) + pass_of(run));
	for (const char *bytes; (bytes = store_take(&reader, sizeof weight)) != NULL;) {
		memcpy(&weight, bytes, sizeof weight);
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

struct view view_of_comparison(const struct profile *profile, const json_t *comparison,
                               struct subject sides[2])
{
	struct view view = empty_view(profile, true);
	size_t count = profile->stacks.count;
	AUTO_FREE double *ms =
		xcalloc(2 * count, sizeof *ms); /* the new side's, and then the old one's */
	for (size_t side = 0; side < 2; side++) {
		const json_t *runs = field_in(comparison, side == SIDE_NEW ? "new" : "old",
		                              sides[side].in_launch ? "launches" : "passes");
		add_side(profile, runs, ms + side * count, &sides[side]);
	}
	for (size_t i = 0; i < count; i++)
		add_to_view(&view, &profile->stacks.items[i],
		            (double[]){ per_launch(ms[i], &sides[SIDE_NEW]),
		                        per_launch(ms[count + i], &sides[SIDE_OLD]) });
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
	AUTO_FREE uint32_t *labels = xcalloc(room, sizeof *labels);
	AUTO_FREE struct call_path *paths = xcalloc(view->count, sizeof *paths);
	AUTO_FREE struct path_range *ranges = xcalloc(max_nodes, sizeof *ranges);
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
	AUTO_FREE struct view_stack *stacks = xcalloc(view->count, sizeof *stacks);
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
	return costs;
}
