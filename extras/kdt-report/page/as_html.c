/* The style of a web page. Figures are boxes placed in percent, so they fit any screen. */
#include <math.h>
#include <string.h>

#include "extras/kdt-report/page/page.h"
#include "extras/kdt-report/text/phrase.h"

#define SMALL_PLOT_SPAN 0.2 /* of its highest value, at least */

enum {
	WIDE_TITLE = 10, /* a column with a longer title gets more of a narrow screen */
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
	[SHAPE_LIMIT] = { "limit", false },
	[SHAPE_ESTIMATE] = { "estimate", false },
	[SHAPE_MEDIAN] = { "median", false },
	[SHAPE_RUN] = { "dot", false },
	[SHAPE_DOUBTFUL_RUN] = { "dot doubtful", false },
};

static void add_element(struct buf *to, const char *name, const char *class, const char *text)
{
	buf_printf(to, "<%s%s>", name, class ? phrase(" class=\"%s\"", class) : "");
	html_text(to, text);
	buf_printf(to, "</%s>", name);
}

static void open_section(struct page *page, const char *title, const char *result, enum tone tone,
                         const char *details)
{
	buf_printf(&page->text, "<details%s><summary>", page->folded ? "" : " open");
	add_element(&page->text, "h3", NULL, title);
	if (result)
		add_element(&page->text, "span", phrase("result %s", tones[tone]), result);
	buf_add_text(&page->text, "</summary>\n");
	if (details)
		add_element(&page->text, "p", "details", details);
}

static void write_subheading(struct page *page, const char *text)
{
	add_element(&page->text, "h4", NULL, text);
}

static void write_line(struct page *page, const char *label, enum tone tone, const char *text)
{
	buf_add_text(&page->text, label ? "<p class=\"fact\">" : "<p>");
	if (label)
		add_element(&page->text, "b", NULL, label);
	add_element(&page->text, "span", tones[tone], text);
	buf_add_text(&page->text, "</p>\n");
}

static bool has_ticks(const struct table *table)
{
	double span = table->axis.to - table->axis.from;
	return table->unit && span > 1e-6 && span > 1e-9 * fabs(table->axis.to) && span < 1e19;
}

static void write_ticks(struct buf *to, const struct table *table)
{
	double step = axis_step(table->axis), first = ceil(table->axis.from / step);
	for (int i = 0; i <= MAX_TICKS && (first + i) * step <= table->axis.to; i++) {
		double value = (first + i) * step + 0.0;
		bool last = (first + i + 1) * step > table->axis.to;
		buf_printf(to, "<i class=\"tick\" style=\"left:%.2f%%\">%.10g%s%s</i>",
		           100 * table_place(table, NULL, value), value, last ? " " : "",
		           last ? table->unit : "");
	}
}

static void write_grid_lines(struct buf *to, const struct table *table)
{
	double step = axis_step(table->axis), span = table->axis.to - table->axis.from;
	buf_printf(to, " style=\"--step:%.3f%%;--first:%.3f%%\"", 100 * step / span,
	           100 * table_place(table, NULL, ceil(table->axis.from / step) * step));
}

static void write_shape(struct buf *to, const struct table *table, const struct row *row,
                        size_t index)
{
	const struct shape *shape = &row->shapes[index];
	double from = 100 * table_place(table, row, shape->from);
	bool has_length = shapes[shape->kind].has_length;
	buf_printf(to, "<i class=\"%s\" style=\"left:%.2f%%", shapes[shape->kind].class, from);
	if (has_length)
		buf_printf(to, ";width:%.2f%%", 100 * table_place(table, row, shape->to) - from);
	/* Runs go from top to bottom, which keeps equal ones apart and shows a drift. */
	if (shape->kind == SHAPE_RUN || shape->kind == SHAPE_DOUBTFUL_RUN)
		buf_printf(to, ";top:%.0f%%",
		           15 + 70 * ((double)index + 0.5) / (double)row->shape_count);
	buf_printf(to, "\" title=\"%s", phrase_exact(shape->from, ""));
	if (has_length)
		buf_printf(to, " to %s", phrase_exact(shape->to, ""));
	buf_add_text(to, "\"></i>");
}

static void write_figure(struct buf *to, const struct table *table, const struct row *row)
{
	buf_add_text(to, "<td class=\"figure\"><div>");
	for (size_t i = 0; i < row->shape_count; i++)
		write_shape(to, table, row, i);
	buf_add_text(to, "</div></td>");
}

static const char *column_class(const char *title)
{
	if (*title == COLUMN_RIGHT)
		return strlen(title) > WIDE_TITLE ? "number wide" : "number";
	return *title == COLUMN_NOTE ? "note" : "name";
}

static void write_titles(struct buf *to, const struct table *table, const bool *shown)
{
	buf_add_text(to, "<thead><tr>");
	for (size_t i = 0; i < MAX_COLUMNS; i++) {
		if (shown[i] && *table->titles[i] == COLUMN_FIGURE) {
			buf_add_text(to, "<th class=\"figure\"><div>");
			if (has_ticks(table))
				write_ticks(to, table);
			buf_add_text(to, "</div></th>");
		} else if (shown[i]) {
			add_element(to, "th", column_class(table->titles[i]), table->titles[i] + 1);
		}
	}
	buf_add_text(to, "</tr></thead>\n");
}

static void write_row(struct buf *to, const struct table *table, const struct row *row,
                      const bool *shown)
{
	size_t columns = 0;
	buf_printf(to, "<tr class=\"%s\"%s", row->heading ? "group" : tones[row->tone],
	           row->target ? " data-target=\"" : "");
	html_text(to, row->target);
	buf_add_text(to, row->target ? "\">" : ">");
	for (size_t i = 0; i < MAX_COLUMNS; i++) {
		columns += shown[i];
		if (!shown[i] || row->heading)
			continue;
		if (*table->titles[i] == COLUMN_FIGURE)
			write_figure(to, table, row);
		else
			add_element(to, "td", column_class(table->titles[i]), row->cells[i]);
	}
	if (row->heading) {
		buf_printf(to, "<td colspan=\"%zu\">", columns);
		html_text(to, row->cells[0]);
		buf_add_text(to, "</td>");
	}
	buf_add_text(to, "</tr>\n");
}

static void write_table(struct page *page, const struct table *table)
{
	bool shown[MAX_COLUMNS];
	int numbers = 0;
	for (size_t i = 0; i < MAX_COLUMNS; i++) {
		shown[i] = table_shows(table, i);
		numbers += shown[i] && *table->titles[i] == COLUMN_RIGHT;
	}
	buf_printf(&page->text, "<table class=\"%s\"",
	           table->rigid  ? (table->pinned ? "rigid pinned" : "rigid")
	           : numbers > 2 ? "many"
	           : numbers     ? "few"
	                         : "none");
	if (has_ticks(table))
		write_grid_lines(&page->text, table);
	buf_add_text(&page->text, ">");
	write_titles(&page->text, table, shown);
	for (size_t i = 0; i < table->count; i++)
		write_row(&page->text, table, &table->rows[i], shown);
	buf_add_text(&page->text, "</table>\n");
}

static double across(const struct plot *plot, double index)
{
	return 100 * index / (double)plot->count;
}

static void add_box(struct buf *to, const char *class, const char *style, const char *title,
                    const char *text)
{
	buf_printf(to, "<i class=\"%s\" style=\"%s\" title=\"", class, style);
	html_text(to, title);
	buf_add_text(to, "\"><span>");
	html_text(to, text);
	buf_add_text(to, "</span></i>");
}

/* A small plot has room for every other line. */
static void add_scale(struct buf *to, const struct plot *plot, struct axis range, bool small)
{
	double step = axis_step(range), first = ceil(range.from / step);
	int stride = small && (first + 3) * step <= range.to ? 2 : 1;
	for (int i = 0; i <= MAX_TICKS && (first + i) * step <= range.to; i += stride)
		add_box(to, "rule",
		        phrase("top:%.2f%%", 100 * plot_depth(range, (first + i) * step)), NULL,
		        phrase_scaled((first + i) * step + 0.0, plot->unit));
}

static void add_levels(struct buf *to, const struct plot *plot, struct axis range)
{
	for (size_t first = 0, end = 1; end <= plot->count; end++) {
		const struct plot_point *point = &plot->points[first];
		if (end < plot->count && !plot->points[end].change)
			continue;
		if (!isnan(point->level))
			add_box(to, "level",
			        phrase("left:%.2f%%;width:%.2f%%;top:%.2f%%",
			               across(plot, (double)first),
			               across(plot, (double)(end - first)),
			               100 * plot_depth(range, point->level)),
			        phrase_exact(point->level, plot->unit), NULL);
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
	struct axis range = plot_range(plot);
	double span = range.to - range.from, margin = span / 10;
	/* Side by side, noise must not fill a chart as a change does. */
	if (small && !isnan(span))
		margin = fmax(margin, (SMALL_PLOT_SPAN * fabs(range.to) - span) / 2);
	range = (struct axis){ range.from - margin, range.to + margin };
	buf_add_text(to, "<div class=\"plot\">");
	if (!isnan(margin)) {
		add_scale(to, plot, range, small);
		add_levels(to, plot, range);
	}
	add_changes(to, plot, small);
	for (size_t i = 0; i < plot->count; i++) {
		const struct plot_point *point = &plot->points[i];
		if (!isnan(point->value))
			add_box(to, "point",
			        phrase("left:%.2f%%;top:%.2f%%", across(plot, (double)i + 0.5),
			               100 * plot_depth(range, point->value)),
			        phrase("%s: %s", point->at, phrase_exact(point->value, plot->unit)),
			        NULL);
	}
	if (plot->count > 0)
		add_box(to, "at", "left:0", NULL, plot->points[0].at);
	if (plot->count > 1)
		add_box(to, "at", "right:0", NULL, plot->points[plot->count - 1].at);
	buf_add_text(to, "</div>\n");
}

static void write_plot(struct page *page, const struct plot *plot)
{
	add_plot(&page->text, plot, false);
}

void page_plots(struct page *page, const struct plot *plots, size_t count)
{
	struct buf *to = &page->text;
	buf_add_text(to, "<div class=\"plots\">");
	for (const struct plot *plot = plots; plot < plots + count; plot++) {
		buf_add_text(to, "<figure><figcaption>");
		add_element(to, "b", NULL, plot->title);
		if (plot->result)
			add_element(to, "span", phrase("result %s", tones[plot->tone]),
			            plot->result);
		buf_add_text(to, "</figcaption>");
		add_plot(to, plot, true);
		buf_add_text(to, "</figure>");
	}
	buf_add_text(to, "</div>\n");
}

/* Its title is a slot of web/page.html. */
const struct page_style page_html = {
	NULL, open_section, write_subheading, write_line, write_table, write_plot, "</details>\n",
};
