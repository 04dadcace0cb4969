#include "extras/kdt-report/profile/view.h"

#include <string.h>

#include "common/base/alloc.h"
#include "extras/kdt-report/stream/parts.h"

struct selection {
	struct profile *profile;
	const struct subject *subject; /* NULL for every launch */
	bool timed;
};

/* A context that is placed at the root is left out, with all below it. */
uint32_t *view_merge(const struct profile *profile, struct tree *to, context_placer *place,
                     void *state)
{
	uint32_t *merged = xcalloc(profile->tree.count + 1, sizeof *merged);
	for (size_t i = 1; i < profile->tree.count; i++) {
		const struct node *node = &profile->tree.nodes[i];
		if (node->parent == TREE_ROOT)
			merged[i] = place(state, to, &profile->contexts[node->label]);
		else if (merged[node->parent] != TREE_ROOT)
			merged[i] = tree_child(
				to, merged[node->parent],
				profile->symbols.locations[node->label]->function->number);
	}
	return merged;
}

static uint32_t label_of(struct profile *profile, const char *name)
{
	return symbols_marker(&profile->symbols, name)->function->number;
}

static uint32_t phase_label(struct profile *profile, size_t phase)
{
	return label_of(profile, phase < PHASE_COUNT ? part_name(phase) : "Between phases");
}

static uint32_t place_context(void *state, struct tree *to, const struct context *context)
{
	const struct selection *selection = state;
	const struct subject *subject = context->subject;
	bool waits_matter = subject->in_launch && context->role == ROLE_MAIN;
	if (selection->subject ? subject != selection->subject : !subject->in_launch)
		return TREE_ROOT;
	if (selection->timed &&
	    (context->state == STATE_UNTIMED || (context->state == STATE_BLOCKED && !waits_matter)))
		return TREE_ROOT;
	uint32_t part =
		tree_child(to, TREE_ROOT,
	                   subject->in_launch ? phase_label(selection->profile, context->phase)
	                                      : context->process->number);
	return tree_child(to, part, label_of(selection->profile, role_names[context->role]));
}

static void find_lines(struct view *view, const double *by_location)
{
	const struct symbols *symbols = view->symbols;
	double *heaviest = xcalloc(symbols->function_count, sizeof *heaviest);
	view->lines = xcalloc(symbols->function_count, sizeof *view->lines);
	for (size_t i = 0; i < symbols->location_count; i++) {
		uint32_t function = symbols->locations[i]->function->number;
		if (by_location[i] > heaviest[function]) {
			heaviest[function] = by_location[i];
			view->lines[function] = symbols->locations[i]->line;
		}
	}
	free(heaviest);
}

/* `weights` has an array for each side, by the profile's nodes. It frees them. */
static struct view build(struct selection selection, double *weights[2], const size_t launches[2])
{
	struct profile *profile = selection.profile;
	struct view view = { .symbols = &profile->symbols, .timed = selection.timed };
	view.blocked = label_of(profile, BLOCKED);
	for (size_t phase = 0; phase <= PHASE_COUNT; phase++)
		tree_child(&view.tree, TREE_ROOT, phase_label(profile, phase));
	uint32_t *merged = view_merge(profile, &view.tree, place_context, &selection);
	double *by_location = xcalloc(profile->symbols.location_count, sizeof *by_location);
	for (size_t i = 1; i < profile->tree.count; i++) {
		const struct node *node = &profile->tree.nodes[i];
		uint32_t leaf = merged[i];
		if (leaf == TREE_ROOT || weights[SIDE_NEW][i] + weights[SIDE_OLD][i] <= 0)
			continue;
		if (view.timed && profile->contexts[node->branch].state == STATE_BLOCKED)
			leaf = tree_child(&view.tree, leaf, view.blocked);
		for (size_t side = 0; side < 2; side++)
			view.tree.nodes[leaf].own[side] +=
				weights[side][i] / (double)(launches[side] ? launches[side] : 1);
		by_location[node->label] += weights[SIDE_NEW][i];
	}
	find_lines(&view, by_location);
	for (size_t side = 0; side < 2; side++) {
		view.totals[side] = tree_totals(&view.tree, side);
		free(weights[side]);
	}
	free(by_location);
	free(merged);
	return view;
}

static double *no_weights(const struct profile *profile)
{
	return xcalloc(profile->tree.count + 1, sizeof(double));
}

struct view view_of_subject(struct profile *profile, const struct subject *subject)
{
	double *weights[2] = { no_weights(profile), no_weights(profile) };
	for (size_t i = 1; i < profile->tree.count; i++)
		weights[SIDE_NEW][i] =
			profile->tree.nodes[i].own[subject->timed ? WEIGHT_MS : WEIGHT_SAMPLES];
	return build((struct selection){ profile, subject, subject->timed }, weights,
	             (size_t[2]){ subject->launches });
}

struct view view_of_comparison(struct profile *profile, const json_t *comparison,
                               struct subject sides[2])
{
	double *weights[2] = { no_weights(profile), no_weights(profile) };
	size_t launches[2];
	for (size_t side = 0; side < 2; side++) {
		const json_t *about = json_object_get(comparison, side == SIDE_NEW ? "new" : "old");
		launches[side] = sides[side].launches = profile_add_side(
			profile, json_object_get(about, "launches"), weights[side], &sides[side]);
	}
	return build((struct selection){ profile, NULL, true }, weights, launches);
}

const struct function *view_function(const struct view *view, uint32_t node)
{
	return view->symbols->functions[view->tree.nodes[node].label];
}

void view_free(struct view *view)
{
	tree_free(&view->tree);
	free(view->totals[SIDE_NEW]);
	free(view->totals[SIDE_OLD]);
	free(view->lines);
}

struct ranking {
	const struct view *view;
	struct tree index; /* a child of the root for each role, and of that for each function */
	struct cost *costs;
	size_t capacity;
};

static bool is_frame(const struct view *view, uint32_t node)
{
	const struct node *nodes = view->tree.nodes;
	return nodes[nodes[node].parent].parent != TREE_ROOT && nodes[node].parent != TREE_ROOT;
}

static struct cost *cost_of(struct ranking *ranking, uint32_t role, uint32_t node)
{
	const struct node *nodes = ranking->view->tree.nodes;
	size_t known = ranking->index.count;
	uint32_t place = tree_child(&ranking->index, tree_child(&ranking->index, TREE_ROOT, role),
	                            nodes[node].label);
	ranking->costs = xgrow(ranking->costs, &ranking->capacity, ranking->index.count,
	                       sizeof(struct cost));
	memset(ranking->costs + known, 0, (ranking->index.count - known) * sizeof(struct cost));
	struct cost *cost = &ranking->costs[place];
	cost->part = nodes[role].parent;
	cost->role = role;
	cost->function = view_function(ranking->view, node);
	return cost;
}

static void add_leaf(struct ranking *ranking, uint32_t leaf)
{
	const struct view *view = ranking->view;
	const struct node *nodes = view->tree.nodes;
	double weight = nodes[leaf].own[SIDE_NEW];
	bool blocked = nodes[leaf].label == view->blocked && is_frame(view, nodes[leaf].parent);
	uint32_t node = blocked ? nodes[leaf].parent : leaf, role = node;
	while (is_frame(view, role))
		role = nodes[role].parent;
	struct cost *cost = cost_of(ranking, role, node);
	*(blocked ? &cost->blocked : &cost->self) += weight;
	if (weight > cost->main_weight) {
		cost->main_weight = weight;
		cost->main_node = node;
	}
	for (; !blocked && node != role; node = nodes[node].parent) {
		cost = cost_of(ranking, role, node);
		cost->total += cost->counted_for == leaf ? 0 : weight;
		cost->counted_for = leaf;
	}
}

static int by_part_and_weight(const void *a, const void *b)
{
	const struct cost *left = a, *right = b;
	double more = (right->self + right->blocked) - (left->self + left->blocked);
	if (left->part != right->part)
		return left->part < right->part ? -1 : 1;
	if (more != 0)
		return more < 0 ? -1 : 1;
	return left->main_node < right->main_node ? -1 : left->main_node > right->main_node;
}

struct cost *heaviest_functions(const struct view *view, size_t *count)
{
	struct ranking ranking = { .view = view };
	for (uint32_t node = 1; node < view->tree.count; node++)
		if (view->tree.nodes[node].own[SIDE_NEW] > 0)
			add_leaf(&ranking, node);
	*count = 0;
	for (size_t i = 0; ranking.costs && i < ranking.index.count; i++)
		if (ranking.costs[i].main_weight > 0)
			ranking.costs[(*count)++] = ranking.costs[i];
	if (*count)
		qsort(ranking.costs, *count, sizeof(struct cost), by_part_and_weight);
	tree_free(&ranking.index);
	return ranking.costs;
}

const struct function *heaviest_caller(const struct view *view, const struct cost *cost)
{
	const struct function *own = cost->function, *foreign = NULL;
	if (own->file || 2 * cost->main_weight <= cost->self + cost->blocked)
		return NULL;
	for (uint32_t node = cost->main_node; node != cost->role;
	     node = view->tree.nodes[node].parent) {
		const struct function *caller = view_function(view, node);
		if (caller->file)
			return caller;
		if (!foreign && own->image && caller->image &&
		    strcmp(caller->image, own->image) != 0)
			foreign = caller;
	}
	return foreign;
}
