#include "extras/kdt-report/page/page.h"

#include <math.h>
#include <string.h>

#include "common/base/alloc.h"
#include "common/base/out.h"
#include "extras/kdt-report/text/phrase.h"

struct row *table_add(struct table *table, enum tone tone, const char *const cells[MAX_COLUMNS])
{
	table->rows = xgrow(table->rows, &table->capacity, table->count + 1, sizeof *table->rows);
	struct row *row = &table->rows[table->count++];
	*row = (struct row){ .tone = tone };
	memcpy(row->cells, cells, sizeof row->cells);
	return row;
}

void table_heading(struct table *table, const char *text)
{
	table_row(table, TONE_STRONG, text)->heading = true;
}

void table_more(struct table *table, size_t count)
{
	if (count > table->count)
		table_heading(table, phrase("and %zu more; see --all", count - table->count));
}

double axis_step(struct axis axis)
{
	double min = (axis.to - axis.from) / MAX_TICKS, power = pow(10, floor(log10(min)));
	return power * (min > 5 * power ? 10 : min > 2 * power ? 5 : 2);
}

static void widen(struct axis *axis, bool first, double from, double to)
{
	axis->from = first ? from : fmin(axis->from, from);
	axis->to = first ? to : fmax(axis->to, to);
}

void table_shape(struct table *table, enum shape_kind kind, double from, double to)
{
	struct row *row = &table->rows[table->count - 1];
	if (!(from <= to && fabs(from) < 1e18 && fabs(to) < 1e18))
		return;
	widen(&row->axis, row->shape_count == 0, from, to);
	widen(&table->axis, table->floating, from, to);
	table->floating = false;
	row->shapes =
		xgrow(row->shapes, &row->shape_capacity, row->shape_count + 1, sizeof *row->shapes);
	row->shapes[row->shape_count++] = (struct shape){ kind, from, to };
}

void table_point(struct table *table, enum shape_kind kind, double at)
{
	table_shape(table, kind, at, at);
}

bool table_shows(const struct table *table, size_t column)
{
	if (table->titles[column] == NULL)
		return false;
	bool figure = *table->titles[column] == COLUMN_FIGURE;
	for (size_t i = 0; i < table->count; i++) {
		const struct row *row = &table->rows[i];
		if (row->cells[column] || (figure && row->shape_count))
			return true;
	}
	return false;
}

double table_place(const struct table *table, const struct row *row, double value)
{
	struct axis axis = table->unit ? table->axis : row->axis;
	if (axis.to <= axis.from)
		return table->unit && axis.from == 0 ? 0 : 0.5;
	return fmin(1, fmax(0, (value - axis.from) / (axis.to - axis.from)));
}

struct axis plot_range(const struct plot *plot)
{
	struct axis range = { NAN, NAN };
	for (size_t i = 0; i < plot->count; i++) {
		range.from = fmin(range.from, plot->points[i].value);
		range.to = fmax(range.to, plot->points[i].value);
	}
	if (range.to - range.from > 1e-6 * fmax(fabs(range.to), 1))
		return range;
	double margin = fmax(fabs(range.to) / 20, 1);
	return (struct axis){ range.from - margin, range.to + margin };
}

double plot_depth(struct axis range, double value)
{
	return fmin(1, fmax(0, (range.to - value) / (range.to - range.from)));
}

const char *plot_sparkline(const struct plot *plot, size_t width, bool unicode)
{
	static const char *const levels[][8] = {
		{ "_", ".", ",", "-", "~", "+", "*", "^" },
		{ "▁", "▂", "▃", "▄", "▅", "▆", "▇", "█" },
	};
	struct axis range = plot_range(plot);
	const char *text = "";
	width = width < plot->count ? width : plot->count;
	for (size_t column = 0, i = 0; column < width; column++) {
		double depth = NAN;
		for (; i < (column + 1) * plot->count / width; i++) {
			double own = plot_depth(range, plot->points[i].value);
			if (!isnan(plot->points[i].value) && !(fabs(depth - 0.5) > fabs(own - 0.5)))
				depth = own;
		}
		text = phrase("%s%s", text,
		              isnan(depth) ? " " : levels[unicode][lround(7 - 7 * depth)]);
	}
	return text;
}

void page_title(struct page *page, const char *text)
{
	page->style->title(page, text);
}

void page_open(struct page *page, const char *title, const char *result, enum tone tone,
               const char *details)
{
	page->style->open(page, title, result, tone, details);
}

void page_subheading(struct page *page, const char *text)
{
	page->style->subheading(page, text);
}

void page_line(struct page *page, const char *label, enum tone tone, const char *text)
{
	if (text)
		page->style->line(page, label, tone, text);
}

void page_table(struct page *page, struct table *table)
{
	if (table->count)
		page->style->table(page, table);
	for (size_t i = 0; i < table->count; i++)
		free(table->rows[i].shapes);
	free(table->rows);
}

void page_plot(struct page *page, const struct plot *plot)
{
	page->style->plot(page, plot);
}

void page_table_section(struct page *page, const char *title, const char *result, enum tone tone,
                        struct table *table)
{
	if (table->count == 0)
		return;
	page_open(page, title, result, tone, NULL);
	page_table(page, table);
	page_close(page);
}

void page_close(struct page *page)
{
	buf_add_text(&page->text, page->style->close);
}

void page_flush(struct page *page)
{
	out_write(page->text.data, page->text.size);
	page->text.size = 0;
}

void html_text(struct buf *to, const char *text)
{
	while (text && *text) {
		size_t plain = strcspn(text, "<>&\"'");
		buf_add(to, text, plain);
		text += plain;
		if (*text == '<' || *text == '>' || *text == '&')
			buf_add_text(to, *text == '<' ? "&lt;" : *text == '>' ? "&gt;" : "&amp;");
		else if (*text)
			buf_printf(to, "&#%d;", *text);
		text += *text != '\0';
	}
}

void html_json(struct buf *to, const char *text)
{
	const char *quote = text ? "\"" : "";
	buf_add_text(to, quote);
	for (text = text ? text : "null"; *text;) {
		size_t plain = strcspn(text, "<>&\"\\");
		buf_add(to, text, plain);
		text += plain;
		if (*text)
			buf_printf(to, "\\u%04x", *text++);
	}
	buf_add_text(to, quote);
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
