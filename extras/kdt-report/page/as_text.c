/*
 * The two styles that lay a page out in characters: that of a terminal and of mail, and Markdown
 * with GitHub's tables, which also lines up unrendered.
 */
#include <ctype.h>
#include <math.h>
#include <string.h>
#include <strings.h>
#include <utf8proc.h>

#include "common/base/utf8.h"
#include "extras/kdt-report/page/page.h"

#define FIGURE_COLOUR "36"
#define INDENT "    " /* of what goes on from the line above */
#define LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
#define WORD LETTERS "0123456789@:/._-+%?="

enum {
	FIGURE_WIDTH = 26,
	GUTTER = 2,
	MIN_MARKDOWN_WIDTH = 3, /* of a column */
	/* Names that may be cut to fit a table in: those of phases and metrics, but no paths. */
	LONGEST_NAME = 32,
	SHORTEST_NAME = 16,
	PLOT_ROWS = 8,
	SCALE_WIDTH = 14,
	MIN_PLOT_WIDTH = 10,
	MAX_PLOT_WIDTH = 64,
	MAX_POINT_SPACING = 3,
};

/* Returns the character's size, and adds its columns. The locale plays no part: cron has none. */
static size_t step(const char *text, size_t size, long *width)
{
	uint32_t code = (unsigned char)*text;
	size_t used = text_char(text, size, &code);
	*width += utf8proc_charwidth((utf8proc_int32_t)code);
	return used ? used : 1;
}

static long width_of(const char *text)
{
	long width = 0;
	for (size_t i = 0, size = strlen(text); i < size;)
		i += step(text + i, size - i, &width);
	return width;
}

void width_pad(struct buf *to, const char *text, long width)
{
	long spare = width ? labs(width) - width_of(text) : 0;
	int spaces = spare > 0 ? (int)spare : 0;
	buf_printf(to, "%*s%s%*s", width < 0 ? spaces : 0, "", text, width < 0 ? 0 : spaces, "");
}

void width_clip(struct buf *to, const char *line, size_t size, size_t width)
{
	long reached = 0;
	for (size_t i = 0, used; i < size; i += used) {
		bool colour = line[i] == '\033';
		used = colour ? strcspn(line + i, "m") + 1 : step(line + i, size - i, &reached);
		if (colour || (size_t)reached <= width)
			buf_add(to, line + i, used);
	}
}

static void end_line(struct buf *to)
{
	while (to->size && to->data[to->size - 1] == ' ')
		to->size--;
	buf_add_text(to, "\n");
}

static const char *sketch(const struct table *table, const struct row *row)
{
	static const char *const glyphs[][2] = {
		[SHAPE_BAR] = { "#", "█" },
		[SHAPE_PARTIAL_BAR] = { "?", "▒" },
		[SHAPE_LOSS] = { "x", "x" },
	};
	const char *cells[FIGURE_WIDTH];
	for (size_t i = 0; i < FIGURE_WIDTH; i++)
		cells[i] = " ";
	list_foreach(const struct shape, shape, &row->shapes) {
		double from = table_place(table, row, shape->from) * FIGURE_WIDTH;
		double to = table_place(table, row, shape->to) * FIGURE_WIDTH;
		long first = lround(from), end = lround(to);
		if (first == end) {
			first = (long)fmin((from + to) / 2, FIGURE_WIDTH - 1);
			end = first + 1;
		}
		while (first < end)
			cells[first++] = glyphs[shape->kind][table->page->unicode];
	}
	return phrase_join_all("", cells, FIGURE_WIDTH);
}

/* Leaves no cell NULL, and the shapes drawn. */
static void fill_cells(struct table *table)
{
	for (struct row *row = &table->titles; row; row = row->next) {
		for (size_t i = 0; i < table->columns; i++) {
			bool drawn = table->kinds[i] == COLUMN_FIGURE && row->shapes.count;
			if (row->cells[i] == NULL)
				row->cells[i] = drawn ? sketch(table, row) : "";
		}
	}
}

/* As width_pad takes it. */
static long column_width(const struct table *table, size_t column, long least, bool with_headings)
{
	for (const struct row *row = &table->titles; row; row = row->next) {
		long width = row->heading && !with_headings ? 0 : width_of(row->cells[column]);
		least = width > least ? width : least;
	}
	return table->kinds[column] == COLUMN_RIGHT ? -least : least;
}

/* Where points share a column, each still has its own row, so none is averaged away. */
static void text_plot(struct page *page, const struct plot *plot)
{
	char cells[PLOT_ROWS + 1][MAX_PLOT_WIDTH];
	struct buf *to = &page->text;
	double fits = page->columns ? (double)page->columns - SCALE_WIDTH - 1 : MAX_PLOT_WIDTH;
	size_t width = (size_t)fmin(fmax(fits, MIN_PLOT_WIDTH), MAX_PLOT_WIDTH);
	size_t spacing = width / plot->count;
	if (spacing)
		width = plot->count * (spacing < MAX_POINT_SPACING ? spacing : MAX_POINT_SPACING);
	memset(cells, ' ', sizeof cells);
	memset(cells[PLOT_ROWS], '-', sizeof cells[PLOT_ROWS]);
	for (size_t i = 0; i < plot->count; i++) {
		const struct plot_point *point = &plot->points[i];
		size_t column = i * width / plot->count;
		double depth = plot_depth(plot->range, point->value);
		for (size_t row = 0; point->change && row <= PLOT_ROWS; row++)
			if (cells[row][column] != '*')
				cells[row][column] = row < PLOT_ROWS ? ':' : '^';
		if (!isnan(point->value))
			cells[lround(depth * (PLOT_ROWS - 1))][column] = '*';
	}
	for (size_t row = 0; row <= PLOT_ROWS; row++) {
		double edge = row ? plot->range.from : plot->range.to;
		const char *scale = row % (PLOT_ROWS - 1) ? "" : phrase_scaled(edge, plot->unit);
		width_pad(to, row < PLOT_ROWS ? phrase("%s |", scale) : "+", -SCALE_WIDTH);
		buf_add(to, cells[row], width);
		end_line(to);
	}
	const char *first = plot->points[0].at, *last = plot->points[plot->count - 1].at;
	long rest = (long)width - width_of(first);
	buf_printf(to, "%*s%s", SCALE_WIDTH, "", first);
	if (plot->count > 1)
		width_pad(to, phrase(" %s", last), rest > 0 ? -rest : 0);
	buf_add_text(to, "\n");
}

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

/* Breaks the text at its spaces to keep within the page. The line so far has no colour in it. */
static void put_wrapped(struct page *page, const char *colour, const char *text)
{
	const char *line = page->text.data + page->text.size;
	while (line > page->text.data && line[-1] != '\n')
		line--;
	long used = page->columns ? width_of(line) : 0;
	for (const char *end = text; page->columns && *end;) {
		size_t spaces = strspn(end, " "), size = spaces + strcspn(end + spaces, " ");
		const char *word = phrase("%.*s", (int)size, end);
		used += width_of(word);
		if (spaces && used > (long)page->columns) {
			put(page, colour, phrase("%.*s", (int)(end - text), text), 0);
			buf_add_text(&page->text, "\n" INDENT);
			used = width_of(INDENT) + width_of(word + spaces);
			text = end + spaces;
		}
		end += size;
	}
	put(page, colour, text, 0);
}

static void text_line(struct page *page, const char *label, enum tone tone, const char *text)
{
	buf_printf(&page->text, "  %s%s", label ? label : "", label ? ": " : "");
	put_wrapped(page, colours[tone], text);
	end_line(&page->text);
}

static void text_title(struct page *page, const char *text)
{
	put(page, colours[TONE_STRONG], text, 0);
	buf_add_text(&page->text, "\n\n");
}

static void text_open(struct page *page, const char *title, const char *result, enum tone tone,
                      const char *details)
{
	put(page, colours[TONE_STRONG], title, 0);
	if (result) {
		buf_add_text(&page->text, ": ");
		put(page, colours[tone], result, 0);
	}
	end_line(&page->text);
	page_line(page, NULL, TONE_QUIET, details);
}

static void text_subheading(struct page *page, const char *text)
{
	buf_add_text(&page->text, "\n");
	text_line(page, NULL, TONE_STRONG, text);
}

static void text_row(const struct table *table, const struct row *row, const long *widths)
{
	struct page *page = table->page;
	long used = 0;
	for (size_t i = 0; i < table->columns; i++) {
		const char *cell = row->cells[i], *colour = colours[row->tone];
		bool figure = table->kinds[i] == COLUMN_FIGURE;
		bool ragged = i + 1 == table->columns && widths[i] > 0;
		/* A note takes the place of a figure that is absent. */
		if (figure && !*cell && table->kinds[i + 1] == COLUMN_NOTE)
			continue;
		used += GUTTER + (ragged ? width_of(cell) : labs(widths[i]));
		if (ragged && !figure && *cell && page->columns && used > (long)page->columns) {
			end_line(&page->text);
			buf_add_text(&page->text, INDENT);
			put_wrapped(page, colour, cell);
			break;
		}
		buf_add_text(&page->text, "  ");
		put(page, figure && !colour ? FIGURE_COLOUR : colour, cell, ragged ? 0 : widths[i]);
	}
	end_line(&page->text);
}

/* Where the numbers would not fit beside them, the names in the first column are cut. */
static void shorten_names(struct table *table, long *widths)
{
	long room = (long)table->page->columns - GUTTER;
	for (size_t i = 1; i < table->columns; i++)
		if (table->kinds[i] == COLUMN_RIGHT || table->kinds[i] == COLUMN_FIGURE)
			room -= GUTTER + labs(widths[i]);
	if (room < SHORTEST_NAME || room >= widths[0] || widths[0] > LONGEST_NAME)
		return;
	widths[0] = room;
	for (struct row *row = &table->titles; row; row = row->next) {
		struct buf cut = { 0 };
		if (width_of(row->cells[0]) <= room)
			continue;
		width_clip(&cut, row->cells[0], strlen(row->cells[0]), (size_t)room - 1);
		row->cells[0] = phrase("%s…", phrase_take(&cut));
	}
}

static void text_table(struct table *table)
{
	long widths[MAX_COLUMNS] = { 0 };
	bool titled = false;
	fill_cells(table);
	for (size_t i = 0; i < table->columns; i++) {
		widths[i] = column_width(table, i, 0, false);
		titled |= *table->titles.cells[i] != '\0';
	}
	shorten_names(table, widths);
	for (struct row *row = titled ? &table->titles : table->titles.next; row; row = row->next)
		if (row->heading)
			text_line(table->page, NULL, row->tone, row->heading);
		else
			text_row(table, row, widths);
}

const struct page_style page_text = {
	text_title, text_open, text_subheading, text_line, text_table, text_plot, "\n",
};

/* Whether GitHub would make a mention, a link or an emoji of it, which no backslash prevents. */
static bool is_autolinked(const char *word, size_t size)
{
	for (const char *c = word; c < word + size; c++) {
		size_t name = *c == ':' ? strspn(c + 1, LETTERS "_+-") : 0;
		if (*c == '@' || strncmp(c, "://", 3) == 0 || strncasecmp(c, "www.", 4) == 0 ||
		    (name && c[1 + name + strspn(c + 1 + name, "0123456789")] == ':'))
			return true;
	}
	return false;
}

static void add_escaped(struct buf *to, const char *text, size_t size)
{
	for (const char *c = text; c < text + size; c++) {
		if (strchr("<>&", *c))
			buf_add_text(to, html_escaped(phrase("%c", *c)));
		else if (strchr("\\`*_[]|~#$", *c))
			buf_printf(to, "\\%c", *c);
		else
			buf_add(to, c, 1);
	}
}

static const char *markdown(const char *text, enum tone tone)
{
	struct buf safe = { 0 };
	/* Stars next to a space would be shown as stars. */
	bool bold = (tone == TONE_STRONG || tone == TONE_BAD) && *text && *text != ' ' &&
	            text[strlen(text) - 1] != ' ';
	for (size_t size; *text; text += size) {
		size = strspn(text, WORD);
		if (is_autolinked(text, size))
			buf_printf(&safe, "`%.*s`", (int)size, text);
		else
			add_escaped(&safe, text, size = size ? size : 1);
	}
	return bold ? phrase("**%s**", phrase_take(&safe)) : phrase_take(&safe);
}

static void markdown_line(struct page *page, const char *label, enum tone tone, const char *text)
{
	text = markdown(text, tone);
	if (label) {
		buf_printf(&page->text, "%c%s: %s\n\n", toupper(*label), label + 1, text);
		return;
	}
	/* At the start of a line, more than the usual characters have a meaning. */
	text += strspn(text, " ");
	int digits = (int)strspn(text, "0123456789");
	bool marker = text[digits] && strchr(digits ? ".)" : "-+=", text[digits]);
	buf_printf(&page->text, "%.*s%s%s\n\n", digits, text, marker ? "\\" : "", text + digits);
}

static void markdown_title(struct page *page, const char *text)
{
	buf_printf(&page->text, "## %s\n\n", markdown(text, TONE_PLAIN));
}

static void markdown_open(struct page *page, const char *title, const char *result, enum tone tone,
                          const char *details)
{
	result = result ? markdown(result, tone) : NULL;
	buf_printf(&page->text, "### %s\n\n",
	           phrase_join(markdown(title, TONE_PLAIN), ": ", result));
	page_line(page, NULL, TONE_QUIET, details);
}

static void markdown_subheading(struct page *page, const char *text)
{
	buf_printf(&page->text, "#### %s\n\n", markdown(text, TONE_PLAIN));
}

/* No-break spaces, since a browser would drop the leading ones and so move the bar. */
static const char *markdown_figure(const char *text)
{
	struct buf fixed = { 0 };
	for (; *text; text++)
		buf_add(&fixed, *text == ' ' ? "\u00a0" : text, *text == ' ' ? 2 : 1);
	return fixed.size ? phrase("`%s`", phrase_take(&fixed)) : "";
}

static void markdown_table(struct table *table)
{
	struct buf *to = &table->page->text;
	long widths[MAX_COLUMNS];
	fill_cells(table);
	for (size_t i = 0; i < table->columns; i++) {
		for (struct row *row = &table->titles; row; row = row->next)
			row->cells[i] = table->kinds[i] == COLUMN_FIGURE && row != &table->titles
			                        ? markdown_figure(row->cells[i])
			                        : markdown(row->cells[i], row->tone);
		widths[i] = column_width(table, i, MIN_MARKDOWN_WIDTH, true);
	}
	for (const struct row *row = &table->titles; row; row = row->next) {
		for (size_t i = 0; i < table->columns; i++) {
			buf_add_text(to, i ? " | " : "| ");
			width_pad(to, row->cells[i], widths[i]);
		}
		buf_add_text(to, " |\n");
		if (row != &table->titles)
			continue;
		for (size_t i = 0; i < table->columns; i++) {
			buf_add_text(to, "| ");
			for (long dash = 1; dash < labs(widths[i]); dash++)
				buf_add_text(to, "-");
			buf_add_text(to, widths[i] < 0 ? ": " : "- ");
		}
		buf_add_text(to, "|\n");
	}
	buf_add_text(to, "\n");
}

/* Each line of a plot starts with its scale or with many spaces, so no label can end the block. */
static void markdown_plot(struct page *page, const struct plot *plot)
{
	buf_add_text(&page->text, "```\n");
	text_plot(page, plot);
	buf_add_text(&page->text, "```\n\n");
}

const struct page_style page_markdown = {
	markdown_title,
	markdown_open,
	markdown_subheading,
	markdown_line,
	markdown_table,
	markdown_plot,
	"",
};
