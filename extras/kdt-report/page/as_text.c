/* The style of a terminal, and of mail. */
#include <stdlib.h>
#include <string.h>

#include "extras/kdt-report/page/grid.h"
#include "extras/kdt-report/text/phrase.h"
#include "extras/kdt-report/text/width.h"

#define FIGURE_COLOUR "36"
#define INDENT "    " /* of what goes on from the line above */

enum {
	GUTTER = 2,
	/* Names that may be cut to fit a table in: those of phases and metrics, but no paths. */
	LONGEST_NAME = 32,
	SHORTEST_NAME = 16,
};

static const char *const colours[] = {
	[TONE_PLAIN] = NULL, [TONE_QUIET] = "2", [TONE_STRONG] = "1",
	[TONE_GOOD] = "32",  [TONE_WARN] = "33", [TONE_BAD] = "1;31",
};

static void put(struct page *page, const char *colour, const char *text, long width)
{
	bool coloured = page->colour && colour && *text;
	if (coloured)
		buf_printf(&page->text, "\033[%sm", colour);
	width_pad(&page->text, text, width);
	if (coloured)
		buf_add_text(&page->text, "\033[0m");
}

static void end_line(struct page *page)
{
	while (page->text.size && page->text.data[page->text.size - 1] == ' ')
		page->text.size--;
	buf_add_text(&page->text, "\n");
}

/* The text with its spaces made line ends where needed, after `used` columns of the first line. */
static void put_wrapped(struct page *page, const char *colour, const char *text, size_t used)
{
	struct buf line = { 0 };
	buf_add_text(&line, "");
	while (*text) {
		size_t spaces = strspn(text, " "), size = spaces + strcspn(text + spaces, " ");
		const char *word = phrase("%.*s", (int)size, text);
		if (spaces && used + width_of(word) > page->columns) {
			put(page, colour, line.data, 0);
			buf_add_text(&page->text, "\n" INDENT);
			line.size = 0;
			used = strlen(INDENT);
			word += spaces;
		}
		buf_add_text(&line, word);
		used += width_of(word);
		text += size;
	}
	put(page, colour, line.data, 0);
	buf_free(&line);
}

/* The line so far has no colour in it. */
static size_t columns_used(const struct page *page)
{
	const char *line = page->text.data + page->text.size;
	while (line > page->text.data && line[-1] != '\n')
		line--;
	return width_of(line);
}

static void write_line(struct page *page, const char *label, enum tone tone, const char *text)
{
	buf_printf(&page->text, "  %s%s", label ? label : "", label ? ": " : "");
	if (page->columns)
		put_wrapped(page, colours[tone], text, columns_used(page));
	else
		put(page, colours[tone], text, 0);
	end_line(page);
}

static void write_title(struct page *page, const char *text)
{
	put(page, colours[TONE_STRONG], text, 0);
	buf_add_text(&page->text, "\n\n");
}

static void open_section(struct page *page, const char *title, const char *result, enum tone tone,
                         const char *details)
{
	put(page, colours[TONE_STRONG], title, 0);
	if (result) {
		buf_add_text(&page->text, ": ");
		put(page, colours[tone], result, 0);
	}
	end_line(page);
	page_line(page, NULL, TONE_QUIET, details);
}

static void write_subheading(struct page *page, const char *text)
{
	buf_add_text(&page->text, "\n");
	write_line(page, NULL, TONE_STRONG, text);
}

static void write_cells(struct page *page, const struct grid *grid, size_t line, enum tone tone)
{
	size_t used = 0;
	for (size_t i = 0; i < grid->columns; i++) {
		bool figure = grid->kinds[i] == COLUMN_FIGURE;
		bool last = i + 1 == grid->columns && grid->widths[i] > 0;
		const char *cell = grid->cells[line][i];
		/* A note takes the place of a figure that is absent. */
		if (figure && !*cell && i + 1 < grid->columns && grid->kinds[i + 1] == COLUMN_NOTE)
			continue;
		used += GUTTER + (last ? width_of(cell) : (size_t)labs(grid->widths[i]));
		if (last && !figure && *cell && page->columns && used > page->columns) {
			end_line(page);
			buf_add_text(&page->text, INDENT);
			put_wrapped(page, colours[tone], cell, strlen(INDENT));
			break;
		}
		buf_add_text(&page->text, "  ");
		put(page, figure && tone == TONE_PLAIN ? FIGURE_COLOUR : colours[tone], cell,
		    last ? 0 : grid->widths[i]);
	}
	end_line(page);
}

/* Where the numbers would not fit beside them, the names in the first column are cut. */
static void shorten_names(const struct page *page, struct grid *grid)
{
	long width = (long)page->columns - GUTTER;
	for (size_t i = 1; i < grid->columns; i++)
		if (grid->kinds[i] == COLUMN_RIGHT || grid->kinds[i] == COLUMN_FIGURE)
			width -= GUTTER + labs(grid->widths[i]);
	if (width < SHORTEST_NAME || width >= grid->widths[0] || grid->widths[0] > LONGEST_NAME)
		return;
	grid->widths[0] = width;
	for (size_t line = 0; line < grid->lines; line++) {
		const char **name = &grid->cells[line][0];
		struct buf cut = { 0 };
		if ((long)width_of(*name) <= width)
			continue;
		width_clip(&cut, *name, strlen(*name), (size_t)width - 1);
		*name = phrase("%s…", cut.data);
		buf_free(&cut);
	}
}

static void write_table(struct page *page, const struct table *table)
{
	struct grid grid = grid_lay_out(page, table, NULL);
	bool titled = false;
	shorten_names(page, &grid);
	for (size_t i = 0; i < grid.columns; i++)
		titled |= *grid.cells[0][i] != '\0';
	if (titled)
		write_cells(page, &grid, 0, TONE_QUIET);
	for (size_t i = 0; i < table->count; i++) {
		const struct row *row = &table->rows[i];
		if (row->heading)
			write_line(page, NULL, row->tone, row->cells[0]);
		else
			write_cells(page, &grid, i + 1, row->tone);
	}
	free(grid.cells);
}

static void write_plot(struct page *page, const struct plot *plot)
{
	plot_in_characters(&page->text, plot, page->columns);
}

const struct page_style page_text = {
	write_title, open_section, write_subheading, write_line, write_table, write_plot, "\n",
};
