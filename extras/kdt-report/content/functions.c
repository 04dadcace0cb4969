#include "extras/kdt-report/content/functions.h"

#include <math.h>
#include <string.h>

#include "common/base/alloc.h"
#include "common/base/path.h"
#include "common/ndjson/field.h"
#include "extras/kdt-report/content/verdict.h"
#include "extras/kdt-report/profile/view.h"
#include "extras/kdt-report/text/phrase.h"

/* A function with less of the whole profile is listed only if it is its part's heaviest. */
#define MIN_SHARE 0.005
#define MIN_NOTED 0.05 /* of a function's own time, for the library beneath it */

enum {
	LEADING_RATIO = 10,
	MAX_CALLS = 8000,   /* in a flame graph */
	MAX_FUNCTIONS = 15, /* of a whole view */
	MAX_IN_PART = 5,
	MAX_PROCESSES = 5,
	MAX_SCENES = 24, /* that get a flame graph */
	MAX_IMAGES = 10,
	NOTE_COLUMN = 5, /* of cost_table */
	LONG_NAME = 48,  /* bytes */
};

static const char *source_of(const struct code_function *function, uint32_t line)
{
	/* The name of a function with no symbol has its image in it already. */
	bool named = function->naming == NAMED_BY_SYMBOL || function->file;
	const char *text = phrase_source(named ? function->image : NULL, function->file, line);
	return phrase_join(text ? phrase("%s", text) : NULL, "; ",
	                   function->aliases ? "in doubt: these names share an address" : NULL);
}

static const char *kind_of(const struct view *view, uint32_t label)
{
	static const char *const owners[] = {
		[CODE_UNKNOWN] = "unknown",
		[CODE_APP] = "app",
		[CODE_SYSTEM] = "system",
	};
	if (label_function(view->profile, label))
		return owners[label_function(view->profile, label)->owner];
	return (label & LABEL_KIND) == LABEL_LIBRARY ? "system"
	       : label == LABEL_BLOCKED              ? "blocked"
	       : label > LABEL_BLOCKED               ? "marker"
	                                             : "group";
}

/* The names of a flame graph, each written once. */
struct flame_names {
	struct buf text;
	struct map places; /* numbers the labels */
	struct map costs;  /* by label */
};

static size_t name_place(struct flame_names *names, const struct view *view, uint32_t label)
{
	const struct code_function *function = label_function(view->profile, label);
	const struct function_cost *cost = map_get(&names->costs, label);
	size_t known = names->places.count, place = map_number(&names->places, label);
	if (place == known) {
		buf_add_text(&names->text, place ? ",[" : "[");
		html_json(&names->text, view_name(view, label));
		buf_add_text(&names->text, ",");
		html_json(&names->text,
		          function ? source_of(function, cost ? cost->line : 0) : NULL);
		buf_printf(&names->text, ",\"%s\"]", kind_of(view, label));
	}
	return place;
}

static void write_tree(struct buf *to, struct flame_names *names, const struct view *view,
                       bool without_system)
{
	struct call_tree tree = view_tree(view, without_system, MAX_CALLS);
	buf_printf(to, "%s{\"totals\":[%.9g,%.9g],\"least\":%g,\"nodes\":[",
	           without_system ? "," : "", view->totals[SIDE_NEW], view->totals[SIDE_OLD],
	           tree.least);
	for (size_t i = 1; i < tree.count; i++) {
		const struct call_node *node = &tree.nodes[i];
		buf_printf(to, "%s%u,%zu,%.9g,%.9g", i > 1 ? "," : "", (unsigned)node->parent,
		           name_place(names, view, node->label), node->totals[SIDE_NEW],
		           node->totals[SIDE_OLD]);
	}
	buf_add_text(to, "]}");
	free(tree.nodes);
}

static bool has_system_frames(const struct view *view)
{
	for (size_t i = 0; i < view->count; i++) {
		const struct profile_stack *stack = view->stacks[i].stack;
		for (size_t k = 0; k < stack->depth; k++)
			if (strcmp(kind_of(view, view->profile->labels[stack->first + k]),
			           "system") == 0)
				return true;
	}
	return false;
}

/* web/flame.js describes the data, and draws them. */
static void show_flame(struct page *page, const struct view *view, bool differential)
{
	struct flame_names names = { 0 };
	size_t count;
	struct function_cost *costs = view_costs(view, false, &count);
	for (size_t i = 0; i < count; i++)
		map_put(&names.costs, costs[i].label, &costs[i]);
	page_begin_figure(page, "flame");
	buf_printf(&page->text, "{\"unit\":\"%s\",\"differential\":%s,\"trees\":[",
	           view->timed ? "sampled ms" : "samples", differential ? "true" : "false");
	write_tree(&page->text, &names, view, false);
	if (has_system_frames(view))
		write_tree(&page->text, &names, view, true);
	buf_printf(&page->text, "],\"names\":[%s]}", names.text.size ? names.text.data : "");
	page_end_figure(page);
	buf_free(&names.text);
	map_clear(&names.places, NULL);
	map_clear(&names.costs, NULL);
	free(costs);
}

static const char *weight_cell(const struct view *view, double weight)
{
	return !view->timed                  ? phrase_exact(weight, "")
	       : weight > 0 && weight < 0.05 ? "<0.1"
	                                     : phrase("%.1f", weight);
}

static const char *note_of(const struct view *view, const struct function_cost *cost)
{
	const struct code_function *function = label_function(view->profile, cost->label);
	const char *text = function ? source_of(function, cost->line) : NULL;
	if ((cost->label & LABEL_KIND) == LABEL_LIBRARY)
		text = "the system's code alone";
	if (cost->beneath != LABEL_NONE &&
	    cost->in_library >= MIN_NOTED * (cost->self + cost->blocked))
		text = phrase_join(text, "; ",
		                   phrase("%s in %s",
		                          phrase_share(fmin(1, cost->in_library / (cost->self +
		                                                                   cost->blocked))),
		                          view_name(view, cost->beneath)));
	return phrase_join(text, "; ",
	                   cost->thread == LABEL_OTHER_THREADS ? view_name(view, cost->thread)
	                                                       : NULL);
}

static struct table cost_table(const struct view *view)
{
	return (struct table){ .titles = { view->timed ? "<Function, in sampled ms"
		                                       : "<Function, in samples",
		                           ">self", ">total", ">blocked", "#", "~" },
		               .unit = view->timed ? "ms" : "" };
}

static void add_cost(struct table *table, const struct page *page, const struct view *view,
                     const struct function_cost *cost)
{
	const char *name = view_name(view, cost->label);
	struct row *row =
		table_row(table, cost->label == LABEL_NO_STACK ? TONE_QUIET : TONE_PLAIN, name,
	                  weight_cell(view, cost->self), weight_cell(view, cost->total),
	                  cost->blocked > 0 ? weight_cell(view, cost->blocked) : NULL, NULL,
	                  note_of(view, cost));
	if (!page->graphic)
		return;
	row->target = (cost->label & LABEL_KIND) == LABEL_LIBRARY ? NULL : name;
	if (cost->blocked > 0)
		table_shape(table, SHAPE_SOFT_BAR, cost->self, cost->self + cost->blocked);
	if (cost->self > 0)
		table_shape(table, SHAPE_BAR, 0, cost->self);
}

/* In text, a long name would push the numbers out of sight. They then come first. */
static void show_costs(struct page *page, struct table *table)
{
	bool long_names = false;
	for (size_t i = 0; i < table->count; i++)
		long_names |=
			!table->rows[i].heading && strlen(table->rows[i].cells[0]) > LONG_NAME;
	if (long_names && page->style == &page_text) {
		table->titles[NOTE_COLUMN] = table->titles[0];
		table->titles[0] = NULL;
		for (struct row *row = table->rows; row < table->rows + table->count; row++)
			if (!row->heading && row->cells[NOTE_COLUMN])
				row->cells[NOTE_COLUMN] =
					phrase("%s  (%s)", row->cells[0], row->cells[NOTE_COLUMN]);
			else if (!row->heading)
				row->cells[NOTE_COLUMN] = row->cells[0];
	}
	page_table(page, table);
}

static bool is_listed(const struct page *page, const struct view *view,
                      const struct function_cost *costs, size_t rank, size_t max)
{
	return page->all || rank == 0 ||
	       (rank < max &&
	        costs[rank].self + costs[rank].blocked >= MIN_SHARE * view->totals[SIDE_NEW]);
}

static void show_own_times(struct page *page, const struct view *view)
{
	struct table table = cost_table(view);
	size_t count;
	struct function_cost *costs = view_costs(view, false, &count);
	for (size_t i = 0; i < count && is_listed(page, view, costs, i, MAX_FUNCTIONS); i++)
		add_cost(&table, page, view, &costs[i]);
	show_costs(page, &table);
	free(costs);
}

/* The costs of one phase or process. */
struct part_costs {
	const struct function_cost *costs;
	size_t count;
	double running, blocked;
};

static void add_part(struct table *table, const struct page *page, const struct view *view,
                     const struct part_costs *part, size_t max)
{
	const char *sums = phrase("%s %s", weight_cell(view, part->running),
	                          view->timed ? "ms running" : "samples");
	if (part->blocked > 0)
		phrase_list(&sums, phrase("%s ms blocked", weight_cell(view, part->blocked)));
	table_heading(table, phrase("%s: %s", view_name(view, part->costs->part), sums));
	for (size_t i = 0; i < part->count && is_listed(page, view, part->costs, i, max); i++)
		add_cost(table, page, view, &part->costs[i]);
}

static int by_weight(const void *a, const void *b)
{
	const struct part_costs *left = a, *right = b;
	double more = right->running + right->blocked - (left->running + left->blocked);
	return more != 0 ? (more > 0) - (more < 0)
	                 : (left->costs > right->costs) - (left->costs < right->costs);
}

/* Phases in their order, and processes by their weight. */
static void show_parts(struct page *page, const struct view *view, bool by_phase)
{
	struct table table = cost_table(view);
	size_t count, part_count = 0;
	struct function_cost *costs = view_costs(view, true, &count);
	struct part_costs *parts = xcalloc(count + 1, sizeof *parts);
	for (size_t i = 0; i < count; i++) {
		if (i == 0 || costs[i].part != costs[i - 1].part)
			parts[part_count++].costs = &costs[i];
		parts[part_count - 1].count++;
		parts[part_count - 1].running += costs[i].self;
		parts[part_count - 1].blocked += costs[i].blocked;
	}
	if (!by_phase)
		qsort(parts, part_count, sizeof *parts, by_weight);
	size_t shown =
		by_phase || page->all || part_count < MAX_PROCESSES ? part_count : MAX_PROCESSES;
	for (size_t i = 0; i < shown; i++)
		add_part(&table, page, view, &parts[i],
		         part_count > 1 ? MAX_IN_PART : MAX_FUNCTIONS);
	if (shown < part_count)
		table_heading(&table,
		              phrase("and %zu more processes; see --all", part_count - shown));
	show_costs(page, &table);
	free(parts);
	free(costs);
}

static void show_graphic(struct page *page, const struct view *view, bool by_phase)
{
	bool folded = page->folded, several = false;
	for (size_t i = 1; i < view->count; i++)
		several |= view->stacks[i].part != view->stacks[0].part;
	show_flame(page, view, false);
	page_subheading(page, "Functions by their own time, with the system's code that they call");
	show_own_times(page, view);
	if (!several)
		return;
	page->folded = true;
	page_open(page, phrase("The heaviest functions of each %s", by_phase ? "phase" : "process"),
	          NULL, TONE_PLAIN, NULL);
	show_parts(page, view, by_phase);
	page_close(page);
	page->folded = folded;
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
		          "there are too many different stacks; the later ones lack their outer "
		          "frames");
}

/* A section for the hangs or for a scene, if it has any weight. */
static void show_choice(struct page *page, const struct profile *profile,
                        const struct subject *subject, struct view_choice choice, const char *title)
{
	struct view view = view_of_subject(profile, subject, choice);
	if (view.count) {
		page_open(page, title,
		          phrase("%s %s", weight_cell(&view, view.totals[SIDE_NEW]),
		                 view.timed ? "sampled ms" : "samples"),
		          TONE_PLAIN, NULL);
		if (page->graphic)
			show_graphic(page, &view, false);
		else
			show_own_times(page, &view);
		page_close(page);
	}
	free(view.stacks);
}

/* In the order in which they came. Text has them only with --all. */
static void show_scenes(struct page *page, const struct profile *profile,
                        const struct subject *subject)
{
	struct map shown = { 0 };
	page->folded = true;
	for (size_t i = 0; i < profile->context_count && (page->graphic || page->all); i++) {
		uint32_t scene = profile->contexts[i].scene;
		if (profile->contexts[i].subject != subject || scene == LABEL_NONE ||
		    map_get(&shown, scene))
			continue;
		if (shown.count == MAX_SCENES && !page->all) {
			page_line(page, NULL, TONE_QUIET, "There are more scenes; see --all.");
			break;
		}
		map_put(&shown, scene, page);
		show_choice(page, profile, subject, (struct view_choice){ scene, false },
		            phrase("Where the time went: scene %s", label_name(profile, scene)));
	}
	map_clear(&shown, NULL);
}

static const char *subject_title(const struct subject *subject, bool beside_launches)
{
	if (subject->in_launch || beside_launches ||
	    strncmp(subject->name, OUTSIDE, strlen(OUTSIDE)) != 0)
		return subject->name;
	return phrase("the whole capture%s", subject->name + strlen(OUTSIDE));
}

static void show_subject(struct page *page, const struct profile *profile,
                         const struct subject *subject, bool beside_launches)
{
	struct view view = view_of_subject(profile, subject, VIEW_WHOLE);
	const char *details = samples_of(subject);
	if (subject->launches > 1)
		details = phrase("%s; figures are means for one launch", details);
	if (!subject->in_launch)
		show_choice(page, profile, subject, (struct view_choice){ LABEL_NONE, true },
		            "Where the time went: in the hangs");
	page_open(page,
	          phrase("Where the time went: %s%s", subject_title(subject, beside_launches),
	                 subject->warmup ? ", warm-ups" : ""),
	          "sampled", TONE_PLAIN, details);
	show_caveats(page, profile, subject);
	if (page->graphic && view.count)
		show_graphic(page, &view, subject->in_launch);
	else
		show_parts(page, &view, subject->in_launch);
	page_close(page);
	if (!subject->in_launch)
		show_scenes(page, profile, subject);
	free(view.stacks);
}

void functions_show_growth(struct page *page, struct profile *profile, const json_t *comparison)
{
	bool of_launches = !json_object_get(json_object_get(comparison, "new"), "passes");
	struct subject sides[2] = { { .in_launch = of_launches }, { .in_launch = of_launches } };
	/* Where one side lacks symbols, every function would seem new. */
	if (field_is(comparison, "blameBy", "image"))
		return;
	struct view view = view_of_comparison(profile, comparison, sides);
	if (view.totals[SIDE_OLD] > 0 && view.totals[SIDE_NEW] > 0) {
		page_open(page, phrase("What grew: %s", group_title(comparison)), "sampled",
		          TONE_PLAIN,
		          phrase("Means for one %s. Old: %s. New: %s.",
		                 of_launches                       ? "launch"
		                 : field_text(comparison, "scene") ? "pass, on the main thread"
		                                                   : "capture, on the main thread",
		                 samples_of(&sides[SIDE_OLD]), samples_of(&sides[SIDE_NEW])));
		show_flame(page, &view, true);
		page_close(page);
	}
	free(view.stacks);
}

static bool is_system_image(const json_t *image)
{
	const char *path = field_text(image, "path");
	return field_true(image, "system") || (path && path_in_system(path));
}

static void show_unnamed(struct page *page, const json_t *images)
{
	struct table table = { .titles = { "<Image", "<UUID" } };
	size_t own = 0, system = 0;
	for (size_t i = 0; i < json_array_size(images); i++) {
		const json_t *image = json_array_get(images, i);
		system += is_system_image(image);
		if ((page->all || !is_system_image(image)) &&
		    (++own <= MAX_IMAGES || page->all || page->graphic))
			table_row(&table, TONE_PLAIN, phrase_field(image, "image", NO_VALUE),
			          phrase_field(image, "uuid", NO_VALUE));
	}
	if (table.count < own)
		table_heading(&table, phrase("and %zu more; see --all", own - table.count));
	if (own + system == 0)
		return;
	page->folded = false;
	page_open(page, "No symbols", phrase_count((double)json_array_size(images), "image"),
	          TONE_PLAIN,
	          own ? "Their frames are offsets. For names, give their files to --symbols."
	              : NULL);
	page_table(page, &table);
	if (system)
		page_line(page, NULL, TONE_QUIET,
		          "To name the system's frames: pymobiledevice3 developer fetch-symbols "
		          "download DIR, then --symbols DIR; see kdt(7).");
	page_close(page);
}

/*
 * Beside a comparison every profile is detail, and beside the launches' own the others are, unless
 * they have nearly all the samples, as in a long recording that began with a launch.
 */
void functions_show(struct page *page, const struct profile *profile, const json_t *images,
                    bool compares)
{
	double in_launches = 0;
	bool any = false;
	for (size_t i = 0; i < profile->subject_count; i++)
		if (profile->subjects[i]->in_launch && !profile->subjects[i]->warmup)
			in_launches += profile->subjects[i]->samples;
	for (size_t i = 0; i < 2 * profile->subject_count; i++) {
		const struct subject *subject = profile->subjects[i % profile->subject_count];
		bool leads = !subject->in_launch && subject->samples > LEADING_RATIO * in_launches;
		if (leads != (i < profile->subject_count) ||
		    (subject->in_launch && !subject->launches) || subject->baseline)
			continue;
		page->folded = compares || (in_launches > 0 && !leads &&
		                            (!subject->in_launch || subject->warmup));
		if (page->folded && !page->all && (!page->graphic || subject->warmup))
			continue;
		const void *mark = phrase_mark();
		show_subject(page, profile, subject, in_launches > 0);
		phrase_rewind(mark);
		any = true;
	}
	if (any || compares)
		show_unnamed(page, images);
}
