#include "extras/kdt-report/page/grid.h"

#include <math.h>
#include <string.h>

#include "common/base/alloc.h"
#include "extras/kdt-report/text/phrase.h"
#include "extras/kdt-report/text/width.h"

enum {
	FIGURE_WIDTH = 26
};

/* In ASCII, and in Unicode. The other shapes are for a graphic page. */
static const char *const glyphs[SHAPE_KIND_COUNT][2] = {
	[SHAPE_BAR] = { "#", "█" },
	[SHAPE_PARTIAL_BAR] = { "?", "▒" },
	[SHAPE_LOSS] = { "x", "x" },
};

static const char *draw_shapes(const struct page *page, const struct table *table,
                               const struct row *row)
{
	const char *cells[FIGURE_WIDTH] = { 0 };
	struct buf text = { 0 };
	for (size_t i = 0; i < row->shape_count; i++) {
		const struct shape *shape = &row->shapes[i];
		double from = table_place(table, row, shape->from) * FIGURE_WIDTH;
		double to = table_place(table, row, shape->to) * FIGURE_WIDTH;
		long first = lround(from), end = lround(to);
		if (first == end) {
			first = (long)fmin((from + to) / 2, FIGURE_WIDTH - 1);
			end = first + 1;
		}
		while (first < end)
			cells[first++] = glyphs[shape->kind][page->unicode];
	}
	for (size_t i = 0; i < FIGURE_WIDTH; i++)
		buf_add_text(&text, cells[i] ? cells[i] : " ");
	const char *figure = phrase("%s", text.data);
	buf_free(&text);
	return figure;
}

static void add_column(struct grid *grid, const struct page *page, const struct table *table,
                       size_t column, grid_dress *dress)
{
	char kind = *table->titles[column];
	long widest = 0;
	for (size_t line = 0; line < grid->lines; line++) {
		const struct row *row = line ? &table->rows[line - 1] : NULL;
		const char *text = row ? row->cells[column] : table->titles[column] + 1;
		if (row && !text && kind == COLUMN_FIGURE && row->shape_count)
			text = draw_shapes(page, table, row);
		text = !text || !*text ? "" : dress ? dress(text, kind, row) : text;
		grid->cells[line][grid->columns] = text;
		long width = row && row->heading ? 0 : (long)width_of(text);
		widest = width > widest ? width : widest;
	}
	grid->kinds[grid->columns] = kind;
	grid->widths[grid->columns++] = kind == COLUMN_RIGHT ? -widest : widest;
}

struct grid grid_lay_out(const struct page *page, const struct table *table, grid_dress *dress)
{
	struct grid grid = { .lines = table->count + 1 };
	grid.cells = xcalloc(grid.lines, sizeof *grid.cells);
	for (size_t column = 0; column < MAX_COLUMNS; column++)
		if (table_shows(table, column))
			add_column(&grid, page, table, column, dress);
	return grid;
}

enum {
	PLOT_ROWS = 8,
	SCALE_WIDTH = 14,
	MIN_WIDTH = 10,
	MAX_WIDTH = 64,
	MAX_SPACING = 3,
};

static void add_line(struct buf *to, const char *scale, const char *text, size_t size)
{
	while (size && text[size - 1] == ' ')
		size--;
	width_pad(to, scale, -SCALE_WIDTH);
	buf_printf(to, "%.*s\n", (int)size, text);
}

/* Where points share a column, each still has its own row, so none is averaged away. */
void plot_in_characters(struct buf *to, const struct plot *plot, size_t columns)
{
	char cells[PLOT_ROWS + 1][MAX_WIDTH];
	struct axis range = plot_range(plot);
	double fits = columns ? (double)columns - SCALE_WIDTH - 1 : MAX_WIDTH;
	size_t width = (size_t)fmin(fmax(fits, MIN_WIDTH), MAX_WIDTH);
	if (plot->count < width)
		width = plot->count *
		        (size_t)fmin(MAX_SPACING, floor((double)width / (double)plot->count));
	memset(cells, ' ', sizeof cells);
	memset(cells[PLOT_ROWS], '-', sizeof cells[PLOT_ROWS]);
	for (size_t i = 0; i < plot->count; i++) {
		const struct plot_point *point = &plot->points[i];
		size_t column = i * width / plot->count;
		for (size_t row = 0; point->change && row <= PLOT_ROWS; row++)
			if (cells[row][column] != '*')
				cells[row][column] = row < PLOT_ROWS ? ':' : '^';
		if (!isnan(point->value))
			cells[lround(plot_depth(range, point->value) * (PLOT_ROWS - 1))][column] =
				'*';
	}
	for (size_t row = 0; row < PLOT_ROWS; row++) {
		const char *scale = phrase_scaled(row ? range.from : range.to, plot->unit);
		add_line(to, phrase("%s |", row % (PLOT_ROWS - 1) ? "" : scale), cells[row], width);
	}
	add_line(to, "+", cells[PLOT_ROWS], width);
	const char *first = plot->points[0].at, *last = plot->points[plot->count - 1].at;
	buf_printf(to, "%*s%s", SCALE_WIDTH, "", first);
	if (plot->count > 1)
		width_pad(to, phrase(" %s", last),
		          -lround(fmax((double)width - (double)width_of(first), 0)));
	buf_add_text(to, "\n");
}
