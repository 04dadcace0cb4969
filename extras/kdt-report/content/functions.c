#include "extras/kdt-report/content/functions.h"

#include <stdlib.h>
#include <string.h>

#include "common/base/alloc.h"
#include "common/ndjson/format.h"
#include "extras/kdt-report/content/verdict.h"
#include "extras/kdt-report/page/page.h"
#include "extras/kdt-report/profile/view.h"
#include "extras/kdt-report/text/phrase.h"

/* A call with less of the whole is not drawn. Its time still counts in its caller's. */
#define MIN_DRAWN 0.00005

static bool is_drawn(const struct view *view, size_t node)
{
	for (size_t side = 0; side < 2; side++)
		if (view->totals[side][node] > MIN_DRAWN * view->totals[side][TREE_ROOT])
			return true;
	return false;
}

/* Its place in `names`, to which it is added if it is new. `places` has them plus one. */
static size_t name_place(const struct view *view, const struct function *function, json_t *names,
                         size_t *places)
{
	if (places[function->number] == 0) {
		json_array_append_new(names,
		                      json_pack("[s s?]", function->name,
		                                phrase_source(function->image, function->file,
		                                              view->lines[function->number])));
		places[function->number] = json_array_size(names);
	}
	return places[function->number] - 1;
}

/* For each node but the root: its parent's place (the root's is 0), its name, and its weights. */
static void write_nodes(struct buf *to, const struct view *view, json_t *names)
{
	size_t *places = xcalloc(view->tree.count, sizeof *places), count = 0;
	size_t *name_places = xcalloc(view->symbols->function_count, sizeof *name_places);
	for (uint32_t node = 1; node < view->tree.count; node++) {
		if (!is_drawn(view, node))
			continue;
		places[node] = ++count;
		buf_printf(to, "%s[%zu,%zu,%.9g,%.9g]", count > 1 ? "," : "",
		           places[view->tree.nodes[node].parent],
		           name_place(view, view_function(view, node), names, name_places),
		           view->totals[SIDE_NEW][node], view->totals[SIDE_OLD][node]);
	}
	free(name_places);
	free(places);
}

static void flame_show(struct page *page, const struct view *view, bool differential)
{
	struct buf *to = &page->text, text = { 0 };
	json_t *names = json_array();
	buf_printf(to,
	           "<div class=\"flame%s\" data-unit=\"%s\" data-totals=\"[%.9g,%.9g]\" "
	           "data-nodes=\"[",
	           differential ? " differential" : "", view->timed ? "ms" : "samples",
	           view->totals[SIDE_NEW][TREE_ROOT], view->totals[SIDE_OLD][TREE_ROOT]);
	write_nodes(to, view, names);
	buf_add_text(to, "]\" data-names=\"");
	record_format(&text, names);
	html_text(to, text.data);
	buf_add_text(
		to,
		"\"><p class=\"quiet\">The flame graph needs scripts to be allowed.</p></div>\n");
	page->scripted = true;
	buf_free(&text);
	json_decref(names);
}

/* A function with less of the whole profile is listed only if it is its part's heaviest. */
#define MIN_SHARE 0.005

enum {
	MAX_FUNCTIONS = 5, /* of each part */
	MAX_PROCESSES = 5,
	MAX_IMAGES = 10,
};

static const char *weight_cell(const struct view *view, double weight)
{
	return !view->timed                  ? phrase_exact(weight, "")
	       : weight > 0 && weight < 0.05 ? "<0.1"
	                                     : phrase("%.1f", weight);
}

static const char *source_of(const struct view *view, const struct cost *cost)
{
	const struct function *function = cost->function, *caller = heaviest_caller(view, cost);
	const char *role = view_function(view, cost->role)->name;
	/* An unnamed function's name has its image in it already. */
	bool named = function->image &&
	             strncmp(function->name, function->image, strlen(function->image)) != 0;
	const char *text = phrase_source(named || function->file ? function->image : NULL,
	                                 function->file, view->lines[function->number]);
	text = phrase_join(text, "; ", caller ? phrase("mostly from %s", caller->name) : NULL);
	return phrase_join(text, "; ", strcmp(role, role_names[ROLE_OTHER]) == 0 ? role : NULL);
}

static void add_cost(struct table *table, const struct page *page, const struct view *view,
                     const struct cost *cost)
{
	bool stackless = strcmp(cost->function->name, NO_STACK) == 0;
	table_row(table, stackless ? TONE_QUIET : TONE_PLAIN, cost->function->name,
	          weight_cell(view, cost->self), weight_cell(view, cost->total),
	          cost->blocked > 0 ? weight_cell(view, cost->blocked) : NULL, NULL,
	          source_of(view, cost));
	if (!page->graphic)
		return;
	if (cost->blocked > 0)
		table_shape(table, SHAPE_SOFT_BAR, cost->self, cost->self + cost->blocked);
	if (cost->self > 0)
		table_shape(table, SHAPE_BAR, 0, cost->self);
}

static void add_part(struct table *table, const struct page *page, const struct view *view,
                     const struct cost *costs, size_t count)
{
	double running = 0, blocked = 0, min = MIN_SHARE * view->totals[SIDE_NEW][TREE_ROOT];
	for (size_t i = 0; i < count; i++) {
		running += costs[i].self;
		blocked += costs[i].blocked;
	}
	const char *sums =
		phrase("%s %s", weight_cell(view, running), view->timed ? "ms running" : "samples");
	phrase_list(&sums,
	            blocked > 0 ? phrase("%s ms blocked", weight_cell(view, blocked)) : NULL);
	table_heading(table, phrase("%s: %s", view_function(view, costs->part)->name, sums));
	for (size_t i = 0; i < count; i++)
		if (page->all || i == 0 ||
		    (i < MAX_FUNCTIONS && costs[i].self + costs[i].blocked >= min))
			add_cost(table, page, view, &costs[i]);
}

/* How many parts are heavier, or as heavy and earlier. */
static size_t rank_of(const struct view *view, const struct cost *costs, size_t count,
                      uint32_t part)
{
	const double *totals = view->totals[SIDE_NEW];
	size_t rank = 0;
	for (size_t i = 0; i < count && rank < MAX_PROCESSES; i++) {
		uint32_t other = costs[i].part;
		if (i == 0 || other != costs[i - 1].part)
			rank += totals[other] > totals[part] ||
			        (totals[other] == totals[part] && other < part);
	}
	return rank;
}

static void show_heaviest(struct page *page, const struct view *view, bool by_phase)
{
	struct table table = { .titles = { view->timed ? "<Function, in sampled ms"
		                                       : "<Function, in samples",
		                           ">self", ">total", ">blocked", "#", "~" },
		               .unit = view->timed ? "ms" : "" };
	size_t count, left_out = 0;
	struct cost *costs = heaviest_functions(view, &count);
	for (size_t first = 0, end = 1; end <= count; end++) {
		if (end < count && costs[end].part == costs[first].part)
			continue;
		if (by_phase || page->all ||
		    rank_of(view, costs, count, costs[first].part) < MAX_PROCESSES)
			add_part(&table, page, view, costs + first, end - first);
		else
			left_out++;
		first = end;
	}
	if (left_out)
		table_heading(&table, phrase("and %zu more processes; see --all", left_out));
	page_table(page, &table);
	free(costs);
}

static const char *samples_of(const struct subject *subject)
{
	const char *text = phrase_count(subject->samples, "sample");
	if (subject->in_launch)
		text = phrase("%s of %zu launch%s", text, subject->launches,
		              subject->launches == 1 ? "" : "es");
	return subject->samples > 0 ? phrase("%s, %s with no stack", text,
	                                     phrase_share(subject->stackless / subject->samples))
	                            : text;
}

static void show_caveats(struct page *page, const struct profile *profile,
                         const struct subject *subject)
{
	if (subject->timed && subject->untimed > 0)
		page_line(page, "left out", TONE_QUIET,
		          phrase("%s with no time, such as those of a preempted thread",
		                 phrase_count(subject->untimed, "sample")));
	if (!subject->timed)
		page_line(page, "no times", TONE_WARN,
		          "no timer took these samples, so their counts are not in proportion to "
		          "time");
	if (subject->lossy)
		page_line(page, "warning", TONE_WARN,
		          phrase("%zu of the launches had gaps, so samples are lacking",
		                 subject->lossy));
	if (subject->failed)
		page_line(page, "warning", TONE_WARN,
		          phrase("%zu of the launches failed, and are included", subject->failed));
	if (profile->overflowed)
		page_line(page, "warning", TONE_WARN,
		          "there are too many different stacks; the later ones lack their inner "
		          "frames");
}

void functions_show(struct page *page, struct profile *profile, const struct subject *subject)
{
	struct view view = view_of_subject(profile, subject);
	const char *details = samples_of(subject);
	if (subject->launches > 1)
		details = phrase("%s; figures are means for one launch", details);
	page_open(page,
	          phrase("Where the time went: %s%s", subject->name,
	                 subject->warmup ? ", warm-ups" : ""),
	          "sampled", TONE_PLAIN, details);
	show_caveats(page, profile, subject);
	if (page->graphic) {
		flame_show(page, &view, false);
		page_subheading(page, subject->in_launch
		                              ? "The heaviest functions of each phase"
		                              : "The heaviest functions of each process");
	}
	show_heaviest(page, &view, subject->in_launch);
	page_close(page);
	view_free(&view);
}

void functions_show_growth(struct page *page, struct profile *profile, const json_t *comparison)
{
	struct subject sides[2] = { { .in_launch = true }, { .in_launch = true } };
	struct view view = view_of_comparison(profile, comparison, sides);
	if (view.totals[SIDE_OLD][TREE_ROOT] > 0 && view.totals[SIDE_NEW][TREE_ROOT] > 0) {
		page_open(page, phrase("What grew: %s", group_title(comparison)), "sampled",
		          TONE_PLAIN,
		          phrase("Means for one launch. Old: %s. New: %s.",
		                 samples_of(&sides[SIDE_OLD]), samples_of(&sides[SIDE_NEW])));
		flame_show(page, &view, true);
		page_close(page);
	}
	view_free(&view);
}

void functions_show_unnamed(struct page *page, const json_t *images)
{
	struct table table = { .titles = { "<Image", "<UUID" } };
	size_t count = json_array_size(images);
	if (count == 0)
		return;
	for (size_t i = 0; i < count && (page->all || page->graphic || i < MAX_IMAGES); i++)
		table_row(&table, TONE_PLAIN,
		          phrase_field(json_array_get(images, i), "image", NO_VALUE),
		          phrase_field(json_array_get(images, i), "uuid", NO_VALUE));
	if (table.count < count)
		table_heading(&table, phrase("and %zu more; see --all", count - table.count));
	page_open(page, "No symbols", phrase_count((double)count, "image"), TONE_PLAIN,
	          "Their frames are offsets. For names, give their files to kdt-stacks --symbols.");
	page_table(page, &table);
	page_close(page);
}
