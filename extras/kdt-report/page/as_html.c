/* The style of a web page. Figures are boxes placed in percent, so they fit any screen. */
#include <math.h>
#include <string.h>

#include "extras/kdt-report/page/page.h"

#define SMALL_PLOT_SPAN 0.2 /* of its highest value, at least */

enum {
	MAX_TICKS = 6,
	WIDE_TITLE = 10, /* a column with so long a title gets more of a narrow screen */
};

static const char *const tones[] = {
	[TONE_PLAIN] = "plain", [TONE_QUIET] = "quiet", [TONE_STRONG] = "strong",
	[TONE_GOOD] = "good",   [TONE_WARN] = "warn",   [TONE_BAD] = "bad",
};

static const struct {
	const char *class;
	bool has_length;
} shapes[] = {
	[SHAPE_BAR] = { "bar", true },
	[SHAPE_SOFT_BAR] = { "bar soft", true },
	[SHAPE_PARTIAL_BAR] = { "bar partial", true },
	[SHAPE_LOSS] = { "bar loss", true },
	[SHAPE_INTERVAL] = { "interval", true },
	[SHAPE_ZERO] = { "zero", false },
	[SHAPE_ESTIMATE] = { "estimate", false },
	[SHAPE_MEDIAN] = { "median", false },
	[SHAPE_RUN] = { "dot", false },
	[SHAPE_DOUBTFUL_RUN] = { "dot doubtful", false },
};

/* Each of the `special` characters becomes the form that has its place. */
static const char *replaced(const char *text, const char *special, const char *const forms[])
{
	struct buf safe = { 0 };
	if (!strpbrk(text, special))
		return text;
	for (const char *next; (next = strpbrk(text, special)) != NULL; text = next + 1) {
		buf_add(&safe, text, (size_t)(next - text));
		buf_add_text(&safe, forms[strchr(special, *next) - special]);
	}
	buf_add_text(&safe, text);
	return phrase_take(&safe);
}

const char *html_escaped(const char *text)
{
	static const char *const forms[] = { "&lt;", "&gt;", "&amp;", "&#34;", "&#39;" };
	return text ? replaced(text, "<>&\"'", forms) : "";
}

const char *html_json(const char *text)
{
	static const char *const forms[] = { "\\u003c", "\\u003e", "\\u0026", "\\u0022",
		                             "\\u005c" };
	return text ? phrase("\"%s\"", replaced(text, "<>&\"\\", forms)) : "null";
}

void page_begin_figure(struct page *page, const char *kind)
{
	buf_printf(&page->text, "<div class=\"%s\"><template>", kind);
	page->scripted = true;
}

void page_end_figure(struct page *page)
{
	buf_add_text(&page->text, "</template><p class=\"quiet\">This figure needs scripts to be "
	                          "allowed.</p></div>\n");
}

static void add_element(struct buf *to, const char *name, const char *class, const char *text)
{
	buf_printf(to, "<%s class=\"%s\">%s</%s>", name, class, html_escaped(text), name);
}

static void open_section(struct page *page, const char *title, const char *result, enum tone tone,
                         const char *details)
{
	buf_printf(&page->text, "<details%s><summary><h3>%s</h3>", page->folded ? "" : " open",
	           html_escaped(title));
	if (result)
		add_element(&page->text, "span", phrase("result %s", tones[tone]), result);
	buf_add_text(&page->text, "</summary>\n");
	if (details)
		add_element(&page->text, "p", "details", details);
}

static void write_subheading(struct page *page, const char *text)
{
	buf_printf(&page->text, "<h4>%s</h4>", html_escaped(text));
}

static void write_line(struct page *page, const char *label, enum tone tone, const char *text)
{
	const char *start =
		label ? phrase("<p class=\"fact\"><b>%s</b>", html_escaped(label)) : "<p>";
	buf_printf(&page->text, "%s<span class=\"%s\">%s</span></p>\n", start, tones[tone],
	           html_escaped(text));
}

/* Round values on an axis, `step` apart: 1, 2 or 5 times a power of ten. */
struct ticks {
	double step, at[MAX_TICKS + 1];
	int count;
};

static struct ticks ticks_of(struct axis axis)
{
	double least = (axis.to - axis.from) / MAX_TICKS, power = pow(10, floor(log10(least)));
	struct ticks ticks = { .step = power * (least > 2 * power ? 5 : 2) };
	if (least > 5 * power)
		ticks.step = power * 10;
	for (int i = 0; i <= MAX_TICKS; i++) {
		ticks.at[i] = (ceil(axis.from / ticks.step) + i) * ticks.step + 0.0; /* never -0 */
		ticks.count += ticks.at[i] <= axis.to;
	}
	return ticks;
}

static void write_ticks(struct buf *to, const struct table *table, const struct ticks *ticks)
{
	for (int i = 0; i < ticks->count; i++)
		buf_printf(to, "<i class=\"tick\" style=\"left:%.2f%%\">%.10g%s</i>",
		           100 * table_place(table, NULL, ticks->at[i]), ticks->at[i],
		           i + 1 == ticks->count ? phrase(" %s", table->unit) : "");
}

static void write_shapes(struct buf *to, const struct table *table, const struct row *row)
{
	for (size_t i = 0; i < row->shapes.count; i++) {
		const struct shape *shape = &row->shapes.items[i];
		const char *title = phrase_exact(shape->from, "");
		double left = 100 * table_place(table, row, shape->from);
		buf_printf(to, "<i class=\"%s\" style=\"left:%.2f%%", shapes[shape->kind].class,
		           left);
		if (shapes[shape->kind].has_length) {
			buf_printf(to, ";width:%.2f%%",
			           100 * table_place(table, row, shape->to) - left);
			title = phrase_join(title, " to ", phrase_exact(shape->to, ""));
		}
		/* Runs go from top to bottom, which keeps equal ones apart and shows a drift. */
		if (shape->kind == SHAPE_RUN || shape->kind == SHAPE_DOUBTFUL_RUN)
			buf_printf(to, ";top:%.0f%%",
			           15 + 70 * ((double)i + 0.5) / (double)row->shapes.count);
		buf_printf(to, "\" title=\"%s\"></i>", title);
	}
}

static const char *column_class(const struct table *table, size_t column)
{
	if (table->kinds[column] == COLUMN_RIGHT)
		return strlen(table->titles.cells[column]) < WIDE_TITLE ? "number" : "number wide";
	return table->kinds[column] == COLUMN_NOTE ? "note" : "name";
}

static void write_cells(struct buf *to, const struct table *table, const struct row *row,
                        const struct ticks *ticks)
{
	const char *name = row == &table->titles ? "th" : "td";
	for (size_t i = 0; i < table->columns; i++) {
		if (table->kinds[i] != COLUMN_FIGURE) {
			add_element(to, name, column_class(table, i), row->cells[i]);
			continue;
		}
		buf_printf(to, "<%s class=\"figure\"><div>", name);
		if (row == &table->titles)
			write_ticks(to, table, ticks);
		write_shapes(to, table, row);
		buf_printf(to, "</div></%s>", name);
	}
}

/* How it folds on a narrow screen. */
static const char *table_class(const struct table *table)
{
	static const char *const by_numbers[] = { "none", "few", "few" };
	size_t numbers = 0;
	for (size_t i = 0; i < table->columns; i++)
		numbers += table->kinds[i] == COLUMN_RIGHT;
	if (table->rigid)
		return table->pinned ? "rigid pinned" : "rigid";
	return numbers < COUNT_OF(by_numbers) ? by_numbers[numbers] : "many";
}

static void write_table(struct table *table)
{
	struct buf *to = &table->page->text;
	struct ticks ticks = { 0 };
	double span = table->axis.to - table->axis.from;
	buf_printf(to, "<table class=\"%s\"", table_class(table));
	if (table->unit && span > 1e-6 && span > 1e-9 * fabs(table->axis.to) && span < 1e19) {
		ticks = ticks_of(table->axis);
		buf_printf(to, " style=\"--step:%.3f%%;--first:%.3f%%\"", 100 * ticks.step / span,
		           100 * table_place(table, NULL, ticks.at[0]));
	}
	buf_add_text(to, "><thead><tr>");
	write_cells(to, table, &table->titles, &ticks);
	buf_add_text(to, "</tr></thead>\n");
	for (const struct row *row = table->titles.next; row; row = row->next) {
		if (row->heading) {
			buf_printf(to, "<tr class=\"group\"><td colspan=\"%zu\">%s</td></tr>\n",
			           table->columns, html_escaped(row->heading));
			continue;
		}
		buf_printf(to, "<tr class=\"%s\"%s>", tones[row->tone],
		           row->target ? phrase(" data-target=\"%s\"", html_escaped(row->target))
		                       : "");
		write_cells(to, table, row, &ticks);
		buf_add_text(to, "</tr>\n");
	}
	buf_add_text(to, "</table>\n");
}

static double across(const struct plot *plot, double index)
{
	return 100 * index / (double)plot->count;
}

static void add_box(struct buf *to, const char *class, const char *style, const char *title,
                    const char *text)
{
	buf_printf(to, "<i class=\"%s\" style=\"%s\" title=\"%s\"><span>%s</span></i>", class,
	           style, html_escaped(title), html_escaped(text));
}

static void add_levels(struct buf *to, const struct plot *plot, struct axis range)
{
	for (size_t first = 0, end = 1; end <= plot->count; end++) {
		if (end < plot->count && !plot->points[end].change)
			continue;
		double level = plot->points[first].level;
		const char *style =
			phrase("left:%.2f%%;width:%.2f%%;top:%.2f%%", across(plot, (double)first),
		               across(plot, (double)(end - first)), 100 * plot_depth(range, level));
		if (!isnan(level))
			add_box(to, "level", style, phrase_exact(level, plot->unit), NULL);
		first = end;
	}
}

/* The latest first. A label that would lie on a later one is left to its tooltip. */
static void add_changes(struct buf *to, const struct plot *plot, bool small)
{
	double room = small ? 22 : 12, change_at = INFINITY, version_at = INFINITY;
	for (size_t i = plot->count; i-- > 0;) {
		const struct plot_point *point = &plot->points[i];
		double left = across(plot, (double)i);
		const char *style = phrase("--at:%.2f%%", left), *version = point->version;
		const char *change = phrase_join(point->change, " in ", version);
		if (point->change) {
			bool fits = change_at - left > 2 * room;
			add_box(to, point->worse ? "change bad" : "change good", style,
			        phrase("%s: %s", point->at, change), fits ? change : NULL);
			change_at = fits ? left : change_at;
		}
		if (version) {
			bool fits = version_at - left > room;
			add_box(to, "version", style, phrase("%s: version %s", point->at, version),
			        fits ? version : NULL);
			version_at = fits ? left : version_at;
		}
	}
}

static void add_plot(struct buf *to, const struct plot *plot, bool small)
{
	double span = plot->range.to - plot->range.from, margin = span / 10;
	/* Side by side, noise must not fill a chart as a change does. */
	if (small)
		margin = fmax(margin, (SMALL_PLOT_SPAN * fabs(plot->range.to) - span) / 2);
	struct axis range = { plot->range.from - margin, plot->range.to + margin };
	struct ticks ticks = ticks_of(range);
	buf_add_text(to, "<div class=\"plot\">");
	/* A small plot has room for every other line. */
	for (int i = 0; i < ticks.count; i += small && ticks.count > 3 ? 2 : 1)
		add_box(to, "rule", phrase("top:%.2f%%", 100 * plot_depth(range, ticks.at[i])),
		        NULL, phrase_scaled(ticks.at[i], plot->unit));
	add_levels(to, plot, range);
	add_changes(to, plot, small);
	for (size_t i = 0; i < plot->count; i++) {
		const struct plot_point *point = &plot->points[i];
		const char *style = phrase("left:%.2f%%;top:%.2f%%", across(plot, (double)i + 0.5),
		                           100 * plot_depth(range, point->value));
		const char *title =
			phrase("%s: %s", point->at, phrase_exact(point->value, plot->unit));
		if (!isnan(point->value))
			add_box(to, "point", style, title, NULL);
	}
	add_box(to, "at", "left:0", NULL, plot->points[0].at);
	if (plot->count > 1)
		add_box(to, "at", "right:0", NULL, plot->points[plot->count - 1].at);
	buf_add_text(to, "</div>\n");
}

static void write_plot(struct page *page, const struct plot *plot)
{
	add_plot(&page->text, plot, false);
}

void page_plots(struct page *page, struct plot *const *plots, size_t count)
{
	struct buf *to = &page->text;
	buf_add_text(to, "<div class=\"plots\">");
	for (size_t i = 0; i < count; i++) {
		buf_printf(to, "<figure><figcaption><b>%s</b>", html_escaped(plots[i]->title));
		add_element(to, "span", phrase("result %s", tones[plots[i]->tone]),
		            plots[i]->result);
		buf_add_text(to, "</figcaption>");
		add_plot(to, plots[i], true);
		buf_add_text(to, "</figure>");
	}
	buf_add_text(to, "</div>\n");
}

/* Its title is a slot of web/page.html. */
const struct page_style page_html = {
	NULL, open_section, write_subheading, write_line, write_table, write_plot, "</details>\n",
};
