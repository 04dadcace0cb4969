#include "extras/kdt-report/page/page.h"

#include <math.h>
#include <string.h>

#include "common/base/out.h"

void page_title(struct page *page, const char *text)
{
	page->style->title(page, text);
}

void page_open(struct page *page, const char *title, const char *result, enum tone tone,
               const char *details)
{
	page->style->open(page, title, result, tone, details);
}

void page_close(struct page *page)
{
	buf_add_text(&page->text, page->style->close);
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

const char *page_once(struct page *page, const char *text)
{
	if (text == NULL || json_object_get(page->said, text))
		return NULL;
	json_object_set_new(page->said, text, json_true());
	return text;
}

size_t page_limit(const struct page *page, size_t count, size_t max)
{
	return page->all || count < max ? count : max;
}

const char *page_more(size_t count)
{
	return count ? phrase("and %zu more; see --all", count) : NULL;
}

void page_flush(struct page *page)
{
	out_write(page->text.data, page->text.size);
	page->text.size = 0;
}

struct table *table_start(struct page *page, const char *const *titles, size_t count)
{
	struct table *table = phrase_alloc(sizeof *table);
	table->page = page;
	table->last = &table->titles;
	table->titles.tone = TONE_QUIET;
	memcpy(table->titles.cells, titles, count * sizeof *titles);
	return table;
}

struct row *table_add(struct table *table, enum tone tone, const char *const *cells, size_t count)
{
	struct row *row = phrase_alloc(sizeof *row);
	row->tone = tone;
	row->axis = (struct axis){ NAN, NAN };
	memcpy(row->cells, cells, count * sizeof *cells);
	table->count++;
	table->last->next = row;
	return table->last = row;
}

void table_heading(struct table *table, const char *text)
{
	if (text)
		table_row(table, TONE_STRONG, text)->heading = text;
}

void table_shape(struct table *table, enum shape_kind kind, double from, double to)
{
	struct row *row = table->last;
	bool drawn = table->sketched || table->page->graphic;
	if (!(drawn && from <= to && fabs(from) < 1e18 && fabs(to) < 1e18))
		return;
	row->axis = (struct axis){ fmin(row->axis.from, from), fmax(row->axis.to, to) };
	table->axis = (struct axis){ fmin(table->axis.from, from), fmax(table->axis.to, to) };
	list_add(&row->shapes, (struct shape){ kind, from, to });
}

void table_point(struct table *table, enum shape_kind kind, double at)
{
	table_shape(table, kind, at, at);
}

bool table_fills(const struct table *table, size_t column)
{
	const char *title = table->titles.cells[column];
	for (const struct row *row = table->titles.next; title && row; row = row->next)
		if (row->cells[column] || (*title == COLUMN_FIGURE && row->shapes.count))
			return true;
	return false;
}

double table_place(const struct table *table, const struct row *row, double value)
{
	struct axis axis = table->unit ? table->axis : row->axis;
	if (axis.to <= axis.from)
		return table->unit && axis.from == 0 ? 0 : 0.5;
	return fmin(1, fmax(0, (value - axis.from) / (axis.to - axis.from)));
}

void table_show(struct table *table, const char *subheading)
{
	if (table->count == 0)
		return;
	for (size_t i = 0; i < MAX_COLUMNS; i++) {
		if (!table_fills(table, i))
			continue;
		table->kinds[table->columns] = *table->titles.cells[i]++;
		for (struct row *row = &table->titles; row; row = row->next)
			row->cells[table->columns] = row->cells[i];
		table->columns++;
	}
	if (subheading)
		page_subheading(table->page, subheading);
	table->page->style->table(table);
	for (struct row *row = &table->titles; row; row = row->next)
		free(row->shapes.items);
}

void table_section(struct table *table, const char *title, const char *result, enum tone tone)
{
	if (table->count == 0)
		return;
	page_open(table->page, title, result, tone, NULL);
	table_show(table, NULL);
	page_close(table->page);
}

double plot_depth(struct axis range, double value)
{
	return fmin(1, fmax(0, (range.to - value) / (range.to - range.from)));
}
