/* Folders on disk: the files of a bundle, and the search of any other folder for recordings. */
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <strings.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/base/path.h"
#include "kdt-decode/format/format.h"
#include "kdt-decode/instruments/bundle.h"

#define DIGITS "0123456789"

enum {
	MAX_BUNDLE_ENTRIES = 4096, /* the runs of a bundle, or the stores of a run */
	MAX_ENTRIES = 100000,      /* in one folder of recordings */
	MAX_DEPTH = 64,
	SNIFFED_BYTES = 4096,
};

void path_list_free(struct path_list *list)
{
	while (list->count)
		free(list->items[--list->count]);
	free(list->items);
}

/* run9 comes before run10. */
static int by_name(const void *first, const void *second)
{
	const char *a = *(char *const *)first, *b = *(char *const *)second;
	for (; *a && *b; a++, b++) {
		size_t a_digits = strspn(a, DIGITS), b_digits = strspn(b, DIGITS);
		if (a_digits && b_digits && a_digits != b_digits)
			return ORDER(a_digits, b_digits);
		if (*a != *b)
			break;
	}
	return (unsigned char)*a - (unsigned char)*b;
}

static const char *last_fault(void)
{
	return errno == ENOENT ? bundle_absent : strerror(errno);
}

/* The paths in a folder, less hidden ones. Returns NULL, or the fault. */
static const char *list_paths(const char *path, struct path_list *paths)
{
	DIR *folder = opendir(path);
	if (folder == NULL)
		return last_fault();
	const char *slash = path[strlen(path) - 1] == '/' ? "" : "/";
	for (struct dirent *entry;
	     paths->count <= MAX_ENTRIES && (entry = readdir(folder)) != NULL;)
		if (entry->d_name[0] != '.')
			list_add(paths, xprintf("%s%s%s", path, slash, entry->d_name));
	closedir(folder);
	list_sort(paths, by_name);
	return paths->count > MAX_ENTRIES ? "it has over 100000 entries" : NULL;
}

/* With `whole`, a file over the limit is a fault; without, it is read up to there. */
static const char *read_path(const char *path, size_t limit, bool whole, struct buf *to)
{
	struct stat info;
	const char *fault = NULL;
	int fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC); /* a FIFO must not hold us */
	if (fd < 0)
		return last_fault();
	if (fstat(fd, &info) != 0 || !S_ISREG(info.st_mode))
		fault = "it is no regular file";
	else if ((uint64_t)info.st_size <= limit)
		limit = (size_t)info.st_size;
	else if (whole)
		fault = "it is larger than kdt(5) allows";
	for (ssize_t got = 1; fault == NULL && got != 0;) {
		got = read(fd, buf_reserve(to, limit - to->size), limit - to->size);
		if (got < 0 && errno != EINTR)
			fault = strerror(errno);
		to->size += got < 0 ? 0 : (size_t)got;
		to->data[to->size] = '\0';
	}
	close(fd);
	return fault;
}

static const char *read_in_bundle(const void *bundle, const char *name, size_t limit,
                                  struct buf *to)
{
	AUTO_FREE char *path = xprintf("%s/%s", (const char *)bundle, name);
	return read_path(path, limit, true, to);
}

static const char *list_in_bundle(const void *bundle, const char *name, json_t *folders)
{
	struct path_list paths = { 0 };
	struct stat info;
	AUTO_FREE char *parent = xprintf("%s/%s", (const char *)bundle, name);
	const char *fault = list_paths(parent, &paths);
	list_foreach(char *, path, &paths)
		if (stat(*path, &info) != 0 || S_ISDIR(info.st_mode))
			json_array_append_new(folders, json_string_nocheck(path_last_part(*path)));
	path_list_free(&paths);
	return json_array_size(folders) > MAX_BUNDLE_ENTRIES ? "it has over 4096 folders" : fault;
}

void folder_decode(void *decoder, const char *path)
{
	joiner_finish(decoder);
	bundle_decode(&(struct bundle){ path, read_in_bundle, .list = list_in_bundle }, decoder);
	decoder_start(decoder);
}

static bool has_suffix(const char *name, const char *suffix)
{
	return strlen(name) >= strlen(suffix) &&
	       strcasecmp(name + strlen(name) - strlen(suffix), suffix) == 0;
}

/* `path` is freed. */
static bool exists(char *path)
{
	bool found = access(path, F_OK) == 0;
	free(path);
	return found;
}

/* By its name, or by those of its first members; unless it has been unpacked beside itself. */
static bool packs_recording(const char *path, const char *suffix)
{
	AUTO_FREE struct buf start = { 0 };
	char *stem = xprintf("%.*s", (int)(strlen(path) - strlen(suffix)), path);
	bool packs = has_suffix(stem, ".trace") || has_suffix(stem, ".ndjson");
	read_path(path, SNIFFED_BYTES, false, &start);
	for (size_t i = 0; i < start.size; i += strlen(start.data + i) + 1)
		packs |= strstr(start.data + i, ".trace/") || strstr(start.data + i, ".zst");
	return !exists(stem) && packs;
}

/* An .xml that ends before its root is taken too, so that its loss is told. */
static bool begins_recording(struct buf *start, bool is_xml)
{
	static const char root[] = "<trace-query-result";
	size_t kept = 0;
	for (size_t i = 0; i < start->size; i++) /* so that a BOM goes, and UTF-16 reads as ASCII */
		if (start->data[i] && !(start->data[i] & 0x80))
			start->data[kept++] = start->data[i];
	start->data[kept] = '\0';
	char *text = start->data + strspn(start->data, " \t\r\n");
	if (*text == '{') {
		text[strcspn(text, "\n")] = '\0';
		return strstr(text, "\"capture\"") && strstr(text, "\"type\"");
	}
	if (!is_xml && *text != '<')
		return false;
	while ((text = strchr(text, '<')) != NULL && (text[1] == '?' || text[1] == '!'))
		text++;
	if (text == NULL)
		return is_xml;
	return strncmp(text, root, strnlen(is_xml ? text : root, strlen(root))) == 0;
}

/* By how it begins, since reports, results and notes lie beside the recordings. */
static bool is_recording(const char *path)
{
	static const char *const packed[] = { ".zip", ".gz",  ".tgz",    ".xz",
		                              ".bz2", ".tar", ".tar.zst" };
	for (size_t i = 0; i < COUNT_OF(packed); i++) {
		if (!has_suffix(path, packed[i]))
			continue;
		/* It is then refused, so that no verdict passes without it. */
		if (packs_recording(path, packed[i]))
			return true;
		complain(STATUS_DONE, "%s is left out: unpack it first", path);
		return false;
	}
	if (has_suffix(path, ".zst"))
		return true;
	AUTO_FREE struct buf start = { 0 };
	bool is_xml = has_suffix(path, ".xml");
	bool taken = is_xml || has_suffix(path, ".ndjson") || has_suffix(path, ".jsonl");
	if (read_path(path, SNIFFED_BYTES, false, &start) == NULL)
		taken = begins_recording(&start, is_xml);
	return taken;
}

/* `seen` has each file and folder that was met, since links may lead to one twice. */
static bool is_new(struct map *seen, const struct stat *info)
{
	uint64_t key = hash_u64(hash_u64(HASH_START, (uint64_t)info->st_dev), info->st_ino);
	bool met = map_get(seen, key) != NULL;
	map_put(seen, key, seen);
	return !met;
}

static void search(struct path_list *list, const char *folder, struct map *seen, unsigned depth)
{
	struct path_list paths = { 0 };
	/* What cannot be searched is given to the reader of bundles, which tells why. */
	bool is_bundle = depth == MAX_DEPTH || exists(xprintf("%s/corespace", folder)) ||
	                 exists(xprintf("%s/form.template", folder)) || list_paths(folder, &paths);
	if (is_bundle)
		list_add(list, xstrdup(folder));
	for (size_t i = 0; !is_bundle && i < paths.count; i++) {
		const char *path = paths.items[i];
		struct stat info;
		bool found = stat(path, &info) == 0;
		if (strcmp(path_last_part(path), "__MACOSX") == 0 ||
		    (found && !is_new(seen, &info)))
			continue;
		size_t before = list->count;
		bool is_folder = found && S_ISDIR(info.st_mode);
		if (is_folder)
			search(list, path, seen, depth + 1);
		if (is_folder ? list->count == before && has_suffix(path, ".trace")
		              : (!found || S_ISREG(info.st_mode)) && is_recording(path))
			list_add(list, xstrdup(path));
	}
	path_list_free(&paths);
}

void path_list_expand(struct path_list *list, const char *path)
{
	struct map seen = { 0 };
	struct stat info;
	size_t before = list->count;
	if (strcmp(path, "-") != 0 && stat(path, &info) == 0 && S_ISDIR(info.st_mode) &&
	    is_new(&seen, &info))
		search(list, path, &seen, 0);
	if (list->count == before)
		list_add(list, xstrdup(path));
	map_clear(&seen, NULL);
}
