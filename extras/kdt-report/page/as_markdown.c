/* The style of a pull request: Markdown with GitHub's tables, which also lines up unrendered. */
#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "extras/kdt-report/page/grid.h"
#include "extras/kdt-report/text/phrase.h"
#include "extras/kdt-report/text/width.h"

enum {
	MIN_WIDTH = 3
};

#define LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
#define WORD LETTERS "0123456789@:/._-+%?="

/* Whether GitHub would make a mention, a link or an emoji of it, which no backslash prevents. */
static bool comes_alive(const char *word, size_t size)
{
	for (size_t i = 0; i < size; i++) {
		const char *c = word + i;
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
		if (*c == '<' || *c == '>' || *c == '&')
			buf_add_text(to, *c == '<' ? "&lt;" : *c == '>' ? "&gt;" : "&amp;");
		else
			buf_printf(to, "%s%c", strchr("\\`*_[]|~#$", *c) ? "\\" : "", *c);
	}
}

static const char *escaped(const char *text)
{
	struct buf safe = { 0 };
	buf_add_text(&safe, "");
	for (size_t size; *text; text += size) {
		size = strspn(text, WORD);
		if (comes_alive(text, size))
			buf_printf(&safe, "`%.*s`", (int)size, text);
		else
			add_escaped(&safe, text, size += size == 0);
	}
	const char *kept = phrase("%s", safe.data);
	buf_free(&safe);
	return kept;
}

static const char *toned(const char *text, enum tone tone)
{
	bool bold = tone == TONE_STRONG || tone == TONE_BAD;
	/* Stars next to a space would be shown as stars. */
	if (!bold || !*text || *text == ' ' || text[strlen(text) - 1] == ' ')
		return escaped(text);
	return phrase("**%s**", escaped(text));
}

/* At the start of a line, more than the usual characters have a meaning. */
static void write_paragraph(struct page *page, const char *text)
{
	text += strspn(text, " ");
	int digits = (int)strspn(text, "0123456789");
	bool marker = text[digits] && strchr(digits ? ".)" : "-+=", text[digits]);
	buf_printf(&page->text, "%.*s%s%s\n\n", digits, text, marker ? "\\" : "", text + digits);
}

static void write_line(struct page *page, const char *label, enum tone tone, const char *text)
{
	if (label)
		buf_printf(&page->text, "%c%s: %s\n\n", toupper(*label), label + 1,
		           toned(text, tone));
	else
		write_paragraph(page, toned(text, tone));
}

static void write_title(struct page *page, const char *text)
{
	buf_printf(&page->text, "## %s\n\n", escaped(text));
}

static void open_section(struct page *page, const char *title, const char *result, enum tone tone,
                         const char *details)
{
	buf_printf(&page->text, "### %s\n\n",
	           phrase_join(escaped(title), ": ", result ? toned(result, tone) : NULL));
	page_line(page, NULL, TONE_QUIET, details);
}

static void write_subheading(struct page *page, const char *text)
{
	buf_printf(&page->text, "#### %s\n\n", escaped(text));
}

static const char *dress(const char *text, char kind, const struct row *row)
{
	/* No-break spaces, since a browser would drop the leading ones and so move the bar. */
	if (kind != COLUMN_FIGURE || row == NULL)
		return toned(text, row ? row->tone : TONE_PLAIN);
	struct buf fixed = { 0 };
	for (; *text; text++)
		buf_add(&fixed, *text == ' ' ? "\u00a0" : text, *text == ' ' ? 2 : 1);
	const char *code = phrase("`%s`", fixed.data);
	buf_free(&fixed);
	return code;
}

static void write_rule(struct page *page, const struct grid *grid)
{
	for (size_t i = 0; i < grid->columns; i++) {
		buf_add_text(&page->text, "| ");
		for (long dash = 1; dash < labs(grid->widths[i]); dash++)
			buf_add_text(&page->text, "-");
		buf_add_text(&page->text, grid->widths[i] < 0 ? ": " : "- ");
	}
	buf_add_text(&page->text, "|\n");
}

static void write_table(struct page *page, const struct table *table)
{
	struct grid grid = grid_lay_out(page, table, dress);
	for (size_t line = 0; line < grid.lines; line++)
		if (grid.widths[0] >= 0 && (long)width_of(grid.cells[line][0]) > grid.widths[0])
			grid.widths[0] = (long)width_of(grid.cells[line][0]);
	for (size_t i = 0; i < grid.columns; i++)
		if (labs(grid.widths[i]) < MIN_WIDTH)
			grid.widths[i] = grid.widths[i] < 0 ? -MIN_WIDTH : MIN_WIDTH;
	for (size_t line = 0; line < grid.lines; line++) {
		for (size_t i = 0; i < grid.columns; i++) {
			buf_add_text(&page->text, i ? " | " : "| ");
			width_pad(&page->text, grid.cells[line][i], grid.widths[i]);
		}
		buf_add_text(&page->text, " |\n");
		if (line == 0)
			write_rule(page, &grid);
	}
	buf_add_text(&page->text, "\n");
	free(grid.cells);
}

/* Each line of a plot starts with its scale or with many spaces, so no label can end the block. */
static void write_plot(struct page *page, const struct plot *plot)
{
	buf_add_text(&page->text, "```\n");
	plot_in_characters(&page->text, plot, 0);
	buf_add_text(&page->text, "```\n\n");
}

const struct page_style page_markdown = {
	write_title, open_section, write_subheading, write_line, write_table, write_plot, "",
};
