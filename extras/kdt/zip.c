#include "extras/kdt/zip.h"

#include <archive.h>
#include <archive_entry.h>
#include <errno.h>
#include <fcntl.h>
#include <locale.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/base/path.h"
#include "common/base/stop.h"
#include "extras/kdt/pipeline.h"

#ifdef __APPLE__
#define UTF8_LOCALE "en_US.UTF-8"
#else
#define UTF8_LOCALE "C.UTF-8"
#endif

/* A zip may unpack to SPARE_MIB plus MAX_RATIO times its size. Exports reach about 50 times. */
enum {
	SPARE_MIB = 64,
	MAX_RATIO = 200,
	MAX_MEMBERS = 100000, /* folders that a member's name implies count too */
	BLOCK_BYTES = 64 * 1024,
};

enum zip_result {
	ZIP_WHOLE,
	ZIP_DAMAGED, /* what could be read has been unpacked */
	ZIP_REFUSED,
};

struct unzip {
	struct archive *archive;
	struct buf path; /* of the member; it begins with the folder */
	size_t folder_size;
	int64_t bytes_left, members_left;
};

/* The folder that holds what is unpacked; NULL after a message. */
static const char *scratch_folder(void)
{
	static char *path;
	if (path)
		return path;
	const char *parent = getenv("TMPDIR");
	parent = parent && *parent ? parent : "/tmp";
	path = xprintf("%s/kdt.XXXXXX", parent);
	int error = mkdtemp(path) ? remove_at_exit(path) : errno;
	if (error == 0)
		return path;
	complain(STATUS_OUTPUT, "cannot make a folder in %s: %s; set TMPDIR", parent,
	         strerror(error));
	rmdir(path);
	return NULL;
}

bool zip_probe(const char *path)
{
	struct stat info;
	char magic[4] = "";
	/* Reading a pipe would take its bytes from kdt-decode. */
	int fd = stat(path, &info) == 0 && S_ISREG(info.st_mode) ? open(path, O_RDONLY) : -1;
	if (fd < 0)
		return false;
	bool read_whole = pread(fd, magic, sizeof magic, 0) == sizeof magic;
	close(fd);
	return read_whole && memcmp(magic, "PK\3\4", sizeof magic) == 0;
}

static enum zip_result too_large(void)
{
	complain(STATUS_INPUT,
	         "it unpacks to over %d files, or over %d times its size; if that is right, "
	         "unzip it and give the folder",
	         MAX_MEMBERS, MAX_RATIO);
	return ZIP_REFUSED;
}

static enum zip_result damaged(const struct unzip *unzip)
{
	const char *why = archive_error_string(unzip->archive);
	why = why ? why : "it is cut short";
	complain(STATUS_INPUT, "cannot read all of this zip: %.*s", (int)strcspn(why, "\n"), why);
	return ZIP_DAMAGED;
}

static enum zip_result unwritable(const struct unzip *unzip)
{
	/* These come of the members' names, and not of the disk. */
	bool clash =
		errno == ENOTDIR || errno == EISDIR || errno == ENAMETOOLONG || errno == EILSEQ;
	complain(clash ? STATUS_INPUT : STATUS_OUTPUT, "cannot unpack %.200s: %s%s",
	         unzip->path.data + unzip->folder_size, strerror(errno),
	         clash ? "" : "; TMPDIR chooses the disk");
	return ZIP_REFUSED;
}

static bool leaves_folder(const char *name)
{
	for (const char *part = name; part; part = strchr(part, '/') ? strchr(part, '/') + 1 : NULL)
		if (strcspn(part, "/") == 2 && memcmp(part, "..", 2) == 0)
			return true;
	return name[0] == '/';
}

/* Makes each folder that a slash in the member's path ends. */
static enum zip_result make_folders(struct unzip *unzip)
{
	char *slash = unzip->path.data + unzip->folder_size;
	for (; (slash = strchr(slash, '/')) != NULL; *slash++ = '/') {
		*slash = '\0';
		if (mkdir(unzip->path.data, 0700) == 0)
			unzip->members_left--;
		else if (errno != EEXIST)
			return unwritable(unzip);
	}
	return ZIP_WHOLE;
}

/* The size that a member declares may be false, so the bytes are counted as they come. */
static enum zip_result copy_member(struct unzip *unzip, FILE *file)
{
	static char block[BLOCK_BYTES];
	for (la_ssize_t size;
	     (size = archive_read_data(unzip->archive, block, sizeof block)) != 0;) {
		if (size < 0)
			return damaged(unzip);
		if ((unzip->bytes_left -= size) < 0)
			return too_large();
		if (fwrite(block, (size_t)size, 1, file) != 1)
			return unwritable(unzip);
		if (stop_requested())
			break;
	}
	return fflush(file) == 0 ? ZIP_WHOLE : unwritable(unzip);
}

static enum zip_result unpack_member(struct unzip *unzip, struct archive_entry *entry)
{
	const char *name = archive_entry_pathname(entry);
	if (name == NULL)
		return damaged(unzip);
	if (leaves_folder(name)) {
		complain(STATUS_INPUT, "its member %.200s would lie outside its folder", name);
		return ZIP_REFUSED;
	}
	if (--unzip->members_left < 0 || archive_entry_size(entry) > unzip->bytes_left)
		return too_large();
	unzip->path.size = unzip->folder_size;
	buf_add_text(&unzip->path, name);
	enum zip_result result = make_folders(unzip);
	if (result != ZIP_WHOLE || archive_entry_filetype(entry) != AE_IFREG)
		return result;
	FILE *file = fopen(unzip->path.data, "w");
	if (file == NULL)
		return unwritable(unzip);
	result = copy_member(unzip, file);
	fclose(file);
	return result;
}

static enum zip_result unpack_all(struct unzip *unzip, const char *path)
{
	struct archive_entry *entry;
	enum zip_result result = ZIP_WHOLE;
	archive_read_support_format_zip(unzip->archive);
	if (archive_read_open_filename(unzip->archive, path, BLOCK_BYTES) != ARCHIVE_OK)
		return damaged(unzip);
	while (result == ZIP_WHOLE) {
		int status = archive_read_next_header(unzip->archive, &entry);
		if (stop_requested()) {
			complain(STATUS_INPUT, "stopped before it was unpacked");
			return ZIP_REFUSED;
		}
		if (status == ARCHIVE_EOF)
			break;
		result = status < ARCHIVE_WARN ? damaged(unzip) : unpack_member(unzip, entry);
	}
	return result;
}

const char *zip_unpack(const char *path, bool may_be_damaged)
{
	static struct words folders;
	struct stat info = { 0 };
	const char *scratch = scratch_folder();
	if (scratch == NULL)
		return NULL;
	stat(path, &info);
	/* With the zip's name, so that a filter's message about a member can be understood. */
	const char *folder = words_add(&folders, "%s/%zu-%.200s", scratch, folders.count + 1,
	                               path_last_part(path));
	struct unzip unzip = {
		.archive = archive_read_new(),
		.folder_size = strlen(folder) + 1,
		.bytes_left = ((int64_t)SPARE_MIB << 20) + MAX_RATIO * (int64_t)info.st_size,
		.members_left = MAX_MEMBERS,
	};
	buf_printf(&unzip.path, "%s/", folder);
	/* libarchive gives names in the locale's encoding, and none that it cannot convert. */
	setlocale(LC_CTYPE, UTF8_LOCALE);
	status_place.file = path;
	enum zip_result result =
		mkdir(folder, 0700) == 0 ? unpack_all(&unzip, path) : unwritable(&unzip);
	status_place.file = NULL;
	archive_read_free(unzip.archive);
	buf_free(&unzip.path);
	return result == ZIP_WHOLE || (result == ZIP_DAMAGED && may_be_damaged) ? folder : NULL;
}
