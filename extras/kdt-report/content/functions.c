/* A profile, for people: the heaviest functions, and on a graphic page the flame graphs. */
#include <math.h>
#include <string.h>

#include "common/base/path.h"
#include "extras/kdt-report/content/content.h"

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
	NOTE_COLUMN = 5, /* of a table of costs */
	LONG_NAME = 48,  /* bytes */
};

static const char *source_of(const struct code_function *function, uint32_t line)
{
	/* The name of a function with no symbol has its image in it already. */
	bool named = function->naming == NAMED_BY_SYMBOL || function->file;
	return phrase_join(phrase_source(named ? function->image : NULL, function->file, line),
	                   "; ",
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
	if ((label & LABEL_KIND) == LABEL_LIBRARY)
		return "system";
	if (label == LABEL_BLOCKED)
		return "blocked";
	return label > LABEL_BLOCKED ? "marker" : "group";
}

static const char *unit_of(const struct view *view)
{
	return view->timed ? "sampled ms" : "samples";
}

/* The labels of a flame graph, each of which is named once. */
struct flame_names {
	LIST(uint32_t) labels;
	struct map places;
};

static void write_tree(struct buf *to, struct flame_names *names, const struct view *view,
                       bool without_system)
{
	struct call_tree tree = view_tree(view, without_system, MAX_CALLS);
	buf_printf(to, "%s{\"totals\":[%.9g,%.9g],\"least\":%g,\"nodes\":[",
	           without_system ? "," : "", view->totals[SIDE_NEW], view->totals[SIDE_OLD],
	           tree.least);
	for (size_t i = 1; i < tree.count; i++) {
		const struct call_node *node = &tree.nodes[i];
		size_t place = map_number(&names->places, node->label);
		if (place == names->labels.count)
			list_add(&names->labels, node->label);
		buf_printf(to, "%s%u,%zu,%.9g,%.9g", i > 1 ? "," : "", (unsigned)node->parent,
		           place, node->totals[SIDE_NEW], node->totals[SIDE_OLD]);
	}
	buf_add_text(to, "]}");
	free(tree.nodes);
}

static bool has_system_frames(const struct view *view)
{
	for (size_t i = 0; i < view->count; i++) {
		const struct profile_stack *stack = view->stacks[i].stack;
		array_foreach(const uint32_t, label, view->profile->labels.items + stack->first,
		              stack->depth)
			if (strcmp(kind_of(view, *label), "system") == 0)
				return true;
	}
	return false;
}

/* web/flame.js describes the data, and draws them. */
static void show_flame(struct page *page, const struct view *view, bool differential)
{
	struct flame_names names = { 0 };
	struct map by_label = { 0 };
	size_t count;
	AUTO_FREE struct function_cost *costs = view_costs(view, false, &count);
	for (size_t i = 0; i < count; i++)
		map_put(&by_label, costs[i].label, &costs[i]);
	page_begin_figure(page, "flame");
	buf_printf(&page->text, "{\"unit\":\"%s\",\"differential\":%s,\"trees\":[", unit_of(view),
	           differential ? "true" : "false");
	write_tree(&page->text, &names, view, false);
	if (has_system_frames(view))
		write_tree(&page->text, &names, view, true);
	buf_add_text(&page->text, "],\"names\":[");
	list_foreach(const uint32_t, label, &names.labels) {
		const struct code_function *function = label_function(view->profile, *label);
		const struct function_cost *cost = map_get(&by_label, *label);
		const char *source = function ? source_of(function, cost ? cost->line : 0) : NULL;
		buf_printf(&page->text, "%s[%s,%s,\"%s\"]", label > names.labels.items ? "," : "",
		           html_json(view_name(view, *label)), html_json(source),
		           kind_of(view, *label));
	}
	buf_add_text(&page->text, "]}");
	page_end_figure(page);
	free(names.labels.items);
	map_clear(&names.places, NULL);
	map_clear(&by_label, NULL);
}

static const char *weight_cell(const struct view *view, double weight)
{
	return view->timed ? phrase_fixed(weight, 1) : phrase_exact(weight, "");
}

static void add_cost(struct table *table, const struct view *view, const struct function_cost *cost)
{
	const struct code_function *function = label_function(view->profile, cost->label);
	const char *name = view_name(view, cost->label);
	const char *note = function ? source_of(function, cost->line) : NULL;
	bool is_library = (cost->label & LABEL_KIND) == LABEL_LIBRARY;
	double own = cost->self + cost->blocked;
	if (is_library)
		note = "the system's code alone";
	if (cost->beneath != LABEL_NONE && cost->in_library >= MIN_NOTED * own)
		note = phrase_join(note, "; ",
		                   phrase("%s in %s", phrase_share(fmin(1, cost->in_library / own)),
		                          view_name(view, cost->beneath)));
	if (cost->thread == LABEL_OTHER_THREADS)
		note = phrase_join(note, "; ", view_name(view, cost->thread));
	table_row(table, cost->label == LABEL_NO_STACK ? TONE_QUIET : TONE_PLAIN, name,
	          weight_cell(view, cost->self), weight_cell(view, cost->total),
	          cost->blocked > 0 ? weight_cell(view, cost->blocked) : NULL, NULL, note);
	table->last->target = is_library ? NULL : name;
	if (cost->blocked > 0)
		table_shape(table, SHAPE_SOFT_BAR, cost->self, own);
	if (cost->self > 0)
		table_shape(table, SHAPE_BAR, 0, cost->self);
}

/* In text, a long name would push the numbers out of sight. They then come first. */
static void move_long_names(struct table *table)
{
	bool long_names = false;
	for (const struct row *row = table->titles.next; row; row = row->next)
		long_names |= !row->heading && strlen(row->cells[0]) > LONG_NAME;
	if (!long_names)
		return;
	table->titles.cells[NOTE_COLUMN] = NULL;
	for (struct row *row = &table->titles; row; row = row->next) {
		const char *note = phrase_maybe("(%s)", row->cells[NOTE_COLUMN]);
		row->cells[NOTE_COLUMN] = phrase_join(row->cells[0], "  ", note);
		row->cells[0] = NULL;
	}
}

/* The costs of one phase or process, or of a whole view. */
struct part_costs {
	const struct function_cost *costs;
	size_t count;
	double running, blocked;
};

static void add_part(struct table *table, const struct view *view, const struct part_costs *part,
                     size_t max)
{
	if (part->costs->part != LABEL_NONE) {
		const char *sums = phrase("%s %s", weight_cell(view, part->running),
		                          view->timed ? "ms running" : "samples");
		if (part->blocked > 0)
			phrase_list(&sums,
			            phrase("%s ms blocked", weight_cell(view, part->blocked)));
		table_heading(table, phrase("%s: %s", view_name(view, part->costs->part), sums));
	}
	array_foreach(const struct function_cost, cost, part->costs,
	              page_limit(table->page, part->count, max)) {
		bool heavy = cost->self + cost->blocked >= MIN_SHARE * view->totals[SIDE_NEW];
		if (heavy || cost == part->costs || table->page->all)
			add_cost(table, view, cost);
	}
}

static int by_weight(const void *a, const void *b)
{
	const struct part_costs *left = a, *right = b;
	int order = ORDER(right->running + right->blocked, left->running + left->blocked);
	return order ? order : ORDER(left->costs, right->costs);
}

enum division {
	UNDIVIDED,
	BY_PHASE,   /* in their order */
	BY_PROCESS, /* the heaviest first */
};

static void show_costs(struct page *page, const struct view *view, enum division division)
{
	struct table *table = table_new(page, phrase("<Function, in %s", unit_of(view)), ">self",
	                                ">total", ">blocked", "#", "~");
	AUTO_FREE LIST(struct part_costs) parts = { 0 };
	size_t count;
	AUTO_FREE struct function_cost *costs = view_costs(view, division != UNDIVIDED, &count);
	table->unit = view->timed ? "ms" : "";
	for (size_t i = 0; i < count; i++) {
		if (i == 0 || costs[i].part != costs[i - 1].part)
			list_add(&parts, (struct part_costs){ .costs = &costs[i] });
		list_last(&parts)->count++;
		list_last(&parts)->running += costs[i].self;
		list_last(&parts)->blocked += costs[i].blocked;
	}
	size_t shown = parts.count;
	if (division == BY_PROCESS) {
		list_sort(&parts, by_weight);
		shown = page_limit(page, parts.count, MAX_PROCESSES);
	}
	array_foreach(const struct part_costs, part, parts.items, shown)
		add_part(table, view, part, parts.count > 1 ? MAX_IN_PART : MAX_FUNCTIONS);
	if (shown < parts.count)
		table_heading(table,
		              phrase("and %zu more processes; see --all", parts.count - shown));
	if (page->style == &page_text)
		move_long_names(table);
	table_show(table, NULL);
}

static void show_graphic(struct page *page, const struct view *view, enum division division)
{
	bool folded = page->folded, several = false;
	for (size_t i = 1; i < view->count; i++)
		several |= view->stacks[i].part != view->stacks[0].part;
	show_flame(page, view, false);
	page_subheading(page, "Functions by their own time, with the system's code that they call");
	show_costs(page, view, UNDIVIDED);
	if (!several)
		return;
	page->folded = true;
	page_open(page,
	          phrase("The heaviest functions of each %s",
	                 division == BY_PHASE ? "phase" : "process"),
	          NULL, TONE_PLAIN, NULL);
	show_costs(page, view, division);
	page_close(page);
	page->folded = folded;
}

static const char *samples_of(const struct subject *subject)
{
	const char *text = phrase_count(subject->samples, "sample");
	if (subject->in_launch)
		text = phrase("%s of %s", text, phrase_count((double)subject->launches, "launch"));
	if (subject->samples > 0)
		phrase_list(&text, phrase("%s with no stack",
		                          phrase_share(subject->stackless / subject->samples)));
	return text;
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
		const char *weight = weight_cell(&view, view.totals[SIDE_NEW]);
		page_open(page, phrase("Where the time went: %s", title),
		          phrase("%s %s", weight, unit_of(&view)), TONE_PLAIN, NULL);
		if (page->graphic)
			show_graphic(page, &view, BY_PROCESS);
		else
			show_costs(page, &view, UNDIVIDED);
		page_close(page);
	}
	free(view.stacks);
}

/* In the order in which they came. */
static void show_scenes(struct page *page, const struct profile *profile,
                        const struct subject *subject)
{
	struct map shown = { 0 };
	page->folded = true;
	list_foreach(const struct stack_context, context, &profile->contexts) {
		uint32_t scene = context->scene;
		if (context->subject != subject || scene == LABEL_NONE ||
		    !fingerprint_add(&shown, scene))
			continue;
		if (shown.count > MAX_SCENES && !page->all) {
			page_line(page, NULL, TONE_QUIET, "There are more scenes; see --all.");
			break;
		}
		show_choice(page, profile, subject, (struct view_choice){ scene, false },
		            phrase("scene %s", label_name(profile, scene)));
	}
	map_clear(&shown, NULL);
}

static void show_subject(struct page *page, const struct profile *profile,
                         const struct subject *subject, bool beside_launches)
{
	struct view view = view_of_subject(profile, subject, VIEW_WHOLE);
	enum division division = subject->in_launch ? BY_PHASE : BY_PROCESS;
	const char *name = subject->name, *details = samples_of(subject);
	if (!subject->in_launch && !beside_launches && strstr(name, OUTSIDE) == name)
		name = phrase("the whole capture%s", name + strlen(OUTSIDE));
	if (subject->launches > 1)
		details = phrase("%s; figures are means for one launch", details);
	if (!subject->in_launch)
		show_choice(page, profile, subject, (struct view_choice){ LABEL_NONE, true },
		            "in the hangs");
	page_open(page,
	          phrase("Where the time went: %s%s", name, subject->warmup ? ", warm-ups" : ""),
	          "sampled", TONE_PLAIN, details);
	show_caveats(page, profile, subject);
	if (page->graphic && view.count)
		show_graphic(page, &view, division);
	else
		show_costs(page, &view, division);
	page_close(page);
	if (!subject->in_launch && (page->graphic || page->all))
		show_scenes(page, profile, subject);
	free(view.stacks);
}

void functions_show_growth(struct page *page, struct profile *profile, const json_t *comparison)
{
	bool of_launches = !field_in(comparison, "new", "passes");
	struct subject sides[2] = { { .in_launch = of_launches }, { .in_launch = of_launches } };
	const char *pass = field_text(comparison, "scene") ? "pass" : "capture";
	const char *run = of_launches ? "launch" : phrase("%s, on the main thread", pass);
	/* Where one side lacks symbols, every function would seem new. */
	if (field_is(comparison, "blameBy", "image"))
		return;
	struct view view = view_of_comparison(profile, comparison, sides);
	if (view.totals[SIDE_OLD] > 0 && view.totals[SIDE_NEW] > 0) {
		page_open(page, phrase("What grew: %s", group_title(comparison)), "sampled",
		          TONE_PLAIN,
		          phrase("Means for one %s. Old: %s. New: %s.", run,
		                 samples_of(&sides[SIDE_OLD]), samples_of(&sides[SIDE_NEW])));
		show_flame(page, &view, true);
		page_close(page);
	}
	free(view.stacks);
}

static void show_unnamed(struct page *page, const json_t *images)
{
	struct table *table = table_new(page, "<Image", "<UUID");
	size_t listed = 0;
	bool of_system = false;
	item_foreach(images, i, image) {
		const char *path = field_text(image, "path");
		bool is_system = field_true(image, "system") || (path && path_in_system(path));
		of_system |= is_system;
		if (is_system && !page->all)
			continue;
		if (++listed <= MAX_IMAGES || page->all || page->graphic)
			table_row(table, TONE_PLAIN, phrase_cell(image, "image"),
			          phrase_cell(image, "uuid"));
	}
	table_heading(table, page_more(listed - table->count));
	page->folded = false;
	page_open(page, "No symbols", phrase_count((double)json_array_size(images), "image"),
	          TONE_PLAIN,
	          listed ? "Their frames are offsets. For names, give their files to --symbols."
	                 : NULL);
	table_show(table, NULL);
	if (of_system)
		page_line(page, NULL, TONE_QUIET,
		          "To name the system's frames: pymobiledevice3 developer fetch-symbols "
		          "download DIR, then --symbols DIR; see kdt(7).");
	page_close(page);
}

/*
 * Beside a comparison every profile is detail, and beside the launches' own the others are, unless
 * they lead: they have nearly all the samples, as in a long recording that began with a launch.
 */
void functions_show(struct page *page, const struct profile *profile, const json_t *images,
                    bool compares)
{
	double in_launches = 0;
	bool any = false;
	list_foreach(struct subject *, at, &profile->subjects)
		in_launches += (*at)->in_launch && !(*at)->warmup ? (*at)->samples : 0;
	for (int leading = 1; leading >= 0; leading--) {
		list_foreach(struct subject *, at, &profile->subjects) {
			const struct subject *subject = *at;
			bool outside = !subject->in_launch;
			bool leads = outside && subject->samples > LEADING_RATIO * in_launches;
			if (leads != leading || !(outside || subject->launches) ||
			    subject->baseline)
				continue;
			page->folded = compares ||
			               (in_launches > 0 && !leads && (outside || subject->warmup));
			if (page->folded && !page->all && (!page->graphic || subject->warmup))
				continue;
			const void *mark = phrase_mark();
			show_subject(page, profile, subject, in_launches > 0);
			phrase_rewind(mark);
			any = true;
		}
	}
	if ((any || compares) && json_array_size(images))
		show_unnamed(page, images);
}
