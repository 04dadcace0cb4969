#include "kdt-decode/folder.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <strings.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/base/alloc.h"
#include "kdt-decode/bundle/bundle.h"

#define DIGITS "0123456789"

enum {
	MAX_BUNDLE_ENTRIES = 4096, /* the runs of a bundle, or the stores of a run */
	MAX_ENTRIES = 100000,      /* in one folder of recordings */
	MAX_DEPTH = 64,
	SNIFFED_BYTES = 4096,
};

static void path_list_add(struct path_list *list, const char *path)
{
	list->paths = xgrow(list->paths, &list->capacity, list->count + 1, sizeof(char *));
	list->paths[list->count++] = xstrdup(path);
}

void path_list_free(struct path_list *list)
{
	for (size_t i = 0; i < list->count; i++)
		free(list->paths[i]);
	free(list->paths);
}

/* run9 comes before run10. */
static int by_name(const void *first, const void *second)
{
	const char *a = *(char *const *)first, *b = *(char *const *)second;
	for (; *a && *b; a++, b++) {
		size_t a_digits = strspn(a, DIGITS), b_digits = strspn(b, DIGITS);
		if (a_digits && b_digits && a_digits != b_digits)
			return a_digits < b_digits ? -1 : 1;
		if (*a != *b)
			break;
	}
	return (unsigned char)*a - (unsigned char)*b;
}

static const char *last_fault(void)
{
	return errno == ENOENT ? bundle_absent : strerror(errno);
}

/* The names in a folder, less hidden ones. Returns NULL, or the fault. */
static const char *list_names(const char *path, struct path_list *names)
{
	DIR *folder = opendir(path);
	if (folder == NULL)
		return last_fault();
	for (struct dirent *entry;
	     names->count <= MAX_ENTRIES && (entry = readdir(folder)) != NULL;)
		if (entry->d_name[0] != '.')
			path_list_add(names, entry->d_name);
	closedir(folder);
	if (names->count)
		qsort(names->paths, names->count, sizeof(char *), by_name);
	return names->count > MAX_ENTRIES ? "it has over 100000 entries" : NULL;
}

/* `path` is left with the joined names. */
static bool stat_in(struct buf *path, const char *folder, const char *name, struct stat *info)
{
	path->size = 0;
	buf_printf(path, "%s%s%s", folder, *folder && folder[strlen(folder) - 1] == '/' ? "" : "/",
	           name);
	return stat(path->data, info) == 0;
}

static const char *list_folders(void *bundle, const char *name, json_t *folders)
{
	struct path_list names = { 0 };
	struct buf parent = { 0 }, path = { 0 };
	struct stat info;
	buf_printf(&parent, "%s/%s", (const char *)bundle, name);
	const char *fault = list_names(parent.data, &names);
	for (size_t i = 0; i < names.count; i++)
		if (!stat_in(&path, parent.data, names.paths[i], &info) || S_ISDIR(info.st_mode))
			json_array_append_new(folders, json_string_nocheck(names.paths[i]));
	path_list_free(&names);
	buf_free(&parent);
	buf_free(&path);
	return json_array_size(folders) > MAX_BUNDLE_ENTRIES ? "it has over 4096 folders" : fault;
}

/* With `whole`, a file over the limit is a fault; without, it is read up to there. */
static const char *read_open_file(int fd, size_t limit, bool whole, struct buf *to)
{
	struct stat info;
	if (fstat(fd, &info) != 0 || !S_ISREG(info.st_mode))
		return "it is no regular file";
	if (whole && (uint64_t)info.st_size > limit)
		return "it is larger than kdt(5) allows";
	size_t size = (uint64_t)info.st_size > limit ? limit : (size_t)info.st_size;
	buf_reserve(to, size);
	while (to->size < size) {
		ssize_t got = read(fd, to->data + to->size, size - to->size);
		if (got == 0)
			break;
		if (got > 0)
			to->size += (size_t)got;
		else if (errno != EINTR)
			return strerror(errno);
	}
	to->data[to->size] = '\0';
	return NULL;
}

static const char *read_path(const char *path, size_t limit, bool whole, struct buf *to)
{
	int fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC); /* a FIFO must not hold us */
	if (fd < 0)
		return last_fault();
	const char *fault = read_open_file(fd, limit, whole, to);
	close(fd);
	return fault;
}

static const char *read_file(void *bundle, const char *name, size_t limit, struct buf *to)
{
	struct buf path = { 0 };
	buf_printf(&path, "%s/%s", (const char *)bundle, name);
	const char *fault = read_path(path.data, limit, true, to);
	buf_free(&path);
	return fault;
}

void folder_decode_bundle(struct writer *writer, const char *path)
{
	bundle_decode(writer,
	              &(struct bundle_files){ (void *)path, read_file, list_folders, NULL });
}

static bool has_suffix(const char *name, const char *suffix)
{
	return strlen(name) >= strlen(suffix) &&
	       strcasecmp(name + strlen(name) - strlen(suffix), suffix) == 0;
}

/* With `cut`, one that ends before its root is taken too, so that its loss is told. */
static bool is_export(const char *xml, bool cut)
{
	static const char root[] = "<trace-query-result";
	while ((xml = strchr(xml, '<')) != NULL && (xml[1] == '?' || xml[1] == '!'))
		xml++;
	return xml ? strncmp(xml, root, cut ? strnlen(xml, strlen(root)) : strlen(root)) == 0 : cut;
}

/* By its name, or by those of its first members; unless it has been unpacked beside itself. */
static bool packs_recording(const char *path, const char *suffix)
{
	struct buf stem = { 0 }, start = { 0 };
	struct stat info;
	buf_add(&stem, path, strlen(path) - strlen(suffix));
	bool packs = has_suffix(stem.data, ".trace") || has_suffix(stem.data, ".ndjson");
	read_path(path, SNIFFED_BYTES, false, &start);
	for (size_t i = 0; i < start.size; i += strlen(start.data + i) + 1)
		packs |= strstr(start.data + i, ".trace/") || strstr(start.data + i, ".zst");
	packs &= stat(stem.data, &info) != 0;
	buf_free(&stem);
	buf_free(&start);
	return packs;
}

/* By how it begins, since reports, results and notes lie beside the recordings. */
static bool is_recording(const char *path)
{
	static const char *const packed[] = { ".zip", ".gz",  ".tgz",    ".xz",
		                              ".bz2", ".tar", ".tar.zst" };
	for (size_t i = 0; i < COUNT_OF(packed); i++) {
		if (has_suffix(path, packed[i])) {
			/* It is then refused, so that no verdict passes without it. */
			if (packs_recording(path, packed[i]))
				return true;
			complain(STATUS_DONE, "%s is left out: unpack it first", path);
			return false;
		}
	}
	struct buf start = { 0 };
	bool is_xml = has_suffix(path, ".xml");
	if (has_suffix(path, ".zst"))
		return true;
	if (read_path(path, SNIFFED_BYTES, false, &start) != NULL) {
		buf_free(&start);
		return is_xml || has_suffix(path, ".ndjson") || has_suffix(path, ".jsonl");
	}
	size_t kept = 0;
	for (size_t i = 0; i < start.size; i++) /* so that a BOM goes, and UTF-16 reads as ASCII */
		if (start.data[i] && !(start.data[i] & 0x80))
			start.data[kept++] = start.data[i];
	start.data[kept] = '\0';
	char *text = start.data + strspn(start.data, " \t\r\n");
	bool is_json = *text == '{';
	if (is_json)
		text[strcspn(text, "\n")] = '\0';
	bool taken = is_json ? strstr(text, "\"capture\"") && strstr(text, "\"type\"")
	                     : (is_xml || *text == '<') && is_export(text, is_xml);
	buf_free(&start);
	return taken;
}

static bool is_bundle(const char *folder)
{
	struct buf path = { 0 };
	struct stat info;
	bool found = stat_in(&path, folder, "corespace", &info) ||
	             stat_in(&path, folder, "form.template", &info);
	buf_free(&path);
	return found;
}

/* `seen` has each file and folder that was met, since links may lead to one twice. */
static bool is_new(struct map *seen, const struct stat *info)
{
	uint64_t key = hash_bytes(HASH_START, &info->st_dev, sizeof info->st_dev);
	key = hash_bytes(key, &info->st_ino, sizeof info->st_ino);
	bool met = map_get(seen, key) != NULL;
	map_put(seen, key, seen);
	return !met;
}

static void search(struct path_list *list, const char *folder, struct map *seen, unsigned depth)
{
	struct path_list names = { 0 };
	struct buf path = { 0 };
	struct stat info;
	/* What cannot be searched is given to the reader of bundles, which tells why. */
	if (depth == MAX_DEPTH || is_bundle(folder) || list_names(folder, &names)) {
		path_list_add(list, folder);
		path_list_free(&names);
		return;
	}
	for (size_t i = 0; i < names.count; i++) {
		bool exists = stat_in(&path, folder, names.paths[i], &info);
		if (strcmp(names.paths[i], "__MACOSX") == 0 || (exists && !is_new(seen, &info)))
			continue;
		size_t before = list->count;
		bool is_folder = exists && S_ISDIR(info.st_mode);
		if (is_folder)
			search(list, path.data, seen, depth + 1);
		if (is_folder ? list->count == before && has_suffix(path.data, ".trace")
		              : (!exists || S_ISREG(info.st_mode)) && is_recording(path.data))
			path_list_add(list, path.data);
	}
	path_list_free(&names);
	buf_free(&path);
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
		path_list_add(list, path);
	map_clear(&seen, NULL);
}
