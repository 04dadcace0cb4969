#include "kdt-tap/connect/image.h"

#include <errno.h>
#include <glob.h>
#include <inttypes.h>
#include <openssl/sha.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "common/base/alloc.h"
#include "kdt-tap/base/host.h"
#include "kdt-tap/connect/ticket.h"

#define DMG "DeveloperDiskImage.dmg"
#define MANIFEST "BuildManifest.plist"
#define SUPPORT "Contents/Developer/Platforms/iPhoneOS.platform/DeviceSupport/"

enum {
	MAX_IMAGE = 256 * 1024 * 1024,
	MAX_OTHER_FILE = 16 * 1024 * 1024,
};

/* Adds the files that match a pattern under the folder, whose own name is no pattern. */
static void search(glob_t *found, const char *folder, const char *place, const char *rest)
{
	struct buf pattern = { 0 };
	for (const char *at = folder; *at; at++)
		buf_printf(&pattern, "%s%c", strchr("\\*?[", *at) ? "\\" : "", *at);
	buf_printf(&pattern, "/%s%s", place, rest);
	if (found->gl_pathc == 0)
		globfree(found);
	glob(pattern.data, found->gl_pathc ? GLOB_APPEND : 0, NULL, found);
	buf_free(&pattern);
}

static bool read_file(struct buf *to, const char *path, size_t max, struct fault *fault)
{
	return file_read(to, path, max) ||
	       fault_set(fault, FAULT_WRONG_IMAGE,
	                 "cannot read %s: %s; copy the image's folder again", path,
	                 strerror(errno));
}

static void search_release(glob_t *found, const char *folder, struct version version)
{
	static const char *const places[] = { "", "devimages/", SUPPORT, ("Xcode.app/" SUPPORT) };
	/* Xcode's older folders add a build number: "12.4 (16G73)". */
	static const char *const endings[] = { "", "[ .]*" };
	for (size_t i = 0; i < COUNT_OF(places) * COUNT_OF(endings); i++) {
		struct buf rest = { 0 };
		buf_printf(&rest, "%ld.%ld%s/" DMG, version.major, version.minor,
		           endings[i % COUNT_OF(endings)]);
		search(found, folder, places[i / COUNT_OF(endings)], rest.data);
		buf_free(&rest);
	}
}

bool image_find_signed(struct disk_image *image, const char *folder, const struct device *device,
                       struct fault *fault)
{
	enum {
		MAX_MINOR = 99
	};
	struct version version = device_version(device);
	glob_t found = { 0 };
	search(&found, folder, "", DMG);
	for (; found.gl_pathc == 0 && version.minor >= 0 && version.minor <= MAX_MINOR;
	     version.minor--)
		search_release(&found, folder, version);
	if (found.gl_pathc)
		buf_add_text(&image->path, found.gl_pathv[0]);
	globfree(&found);
	if (image->path.size == 0)
		return fault_set(
			fault, FAULT_WRONG_IMAGE,
			"%s holds no " DMG " for iOS %s; give --image a folder that does, such "
			"as Xcode's DeviceSupport, ~/.pymobiledevice3 or go-ios's devimages",
			folder, device->ios);
	struct buf beside = { 0 };
	buf_printf(&beside, "%s.signature", image->path.data);
	bool read = read_file(&image->signature, beside.data, MAX_OTHER_FILE, fault) &&
	            read_file(&image->bytes, image->path.data, MAX_IMAGE, fault);
	buf_free(&beside);
	return read;
}

static bool has_digest(const struct buf *bytes, struct byte_range wanted)
{
	uint8_t digest[SHA384_DIGEST_LENGTH];
	return wanted.size == sizeof digest &&
	       SHA384((const uint8_t *)bytes->data, bytes->size, digest) &&
	       memcmp(digest, wanted.data, sizeof digest) == 0;
}

/* pymobiledevice3 renames the files, so each name is tried, and the digest decides. */
static bool read_listed(struct disk_image *image, const char *manifest, bool is_image,
                        struct fault *fault)
{
	const char *file = is_image ? TICKET_IMAGE : TICKET_TRUST_CACHE;
	const char *names[] = { ticket_path(image->identity, file),
		                is_image ? "Image.dmg" : "Image.trustcache",
		                is_image ? NULL : "Image.dmg.trustcache" };
	struct buf *to = is_image ? &image->bytes : &image->trust_cache, *path = &image->path;
	fault_set(fault, FAULT_WRONG_IMAGE,
	          "%s lists %s, which is not beside it; copy the image's whole folder", manifest,
	          names[0] ? names[0] : file);
	for (size_t i = 0; i < COUNT_OF(names); i++) {
		if (names[i] == NULL)
			continue;
		struct fault unread;
		path->size = 0;
		buf_printf(path, "%.*s%s", (int)(strlen(manifest) - strlen(MANIFEST)), manifest,
		           names[i]);
		if (read_file(to, path->data, is_image ? MAX_IMAGE : MAX_OTHER_FILE, &unread)) {
			if (has_digest(to, ticket_digest(image->identity, file)))
				return true;
			fault_set(fault, FAULT_WRONG_IMAGE,
			          "%s is damaged or of another image: its digest is not that "
			          "in " MANIFEST "; copy the image's folder again",
			          path->data);
		} else if (errno != ENOENT) {
			*fault = unread;
		}
	}
	return false;
}

static bool read_manifest(struct disk_image *image, const char *path, plist_t identifiers,
                          struct fault *fault)
{
	if (!read_file(&image->bytes, path, MAX_OTHER_FILE, fault))
		return false;
	plist_free(image->manifest);
	image->manifest = message_parse(image->bytes.data, image->bytes.size);
	if (image->manifest == NULL)
		return fault_set(fault, FAULT_WRONG_IMAGE,
		                 "%s is no property list; copy the image's folder again", path);
	image->identity = ticket_identity(image->manifest, identifiers);
	uint64_t board = 0, chip = 0;
	message_u64(identifiers, "BoardId", &board);
	message_u64(identifiers, "ChipID", &chip);
	return image->identity ||
	       fault_set(fault, FAULT_WRONG_IMAGE,
	                 "%s does not list this model (board 0x%" PRIx64 ", chip 0x%" PRIx64
	                 "); give --image the image from a newer Xcode, or mount with Xcode itself "
	                 "or `pymobiledevice3 cryptex auto-install`",
	                 path, board, chip);
}

struct image_choice {
	const char *path;  /* of its manifest */
	long long rank[7]; /* by weight; all 0 if it does not list the phone */
};

/* A build is like 17E5179g, and the letter at its end marks a beta. The file's time breaks a tie.
 */
static void rank(struct image_choice *choice, const struct disk_image *image, bool has_ticket)
{
	const char *build = message_text(image->manifest, "ProductBuildVersion");
	char *rest;
	struct stat file = { 0 };
	stat(choice->path, &file);
	long major = strtol(build ? build : "", &rest, 10), train = (unsigned char)*rest;
	long number = strtol(rest + (train != 0), &rest, 10);
	memcpy(choice->rank,
	       (long long[]){ 1, has_ticket, major, train, *rest == '\0', number, file.st_mtime },
	       sizeof choice->rank);
}

static int best_first(const void *left, const void *right)
{
	const struct image_choice *a = left, *b = right;
	for (size_t i = 0; i < COUNT_OF(a->rank); i++)
		if (a->rank[i] != b->rank[i])
			return a->rank[i] > b->rank[i] ? -1 : 1;
	return strcmp(b->path, a->path);
}

bool image_find_personalized(struct disk_image *image, const char *folder, plist_t identifiers,
                             ticket_check *has_ticket, const void *context, struct fault *fault)
{
	static const char *const places[] = {
		"",
		"Restore/",
		"iOS_DDI/Restore/",
		"Xcode_iOS_DDI_Personalized/",
		"ddi-*/Restore/",
		"devimages/ddi-*/Restore/",
	};
	glob_t found = { 0 };
	for (size_t i = 0; i < COUNT_OF(places); i++)
		search(&found, folder, places[i], MANIFEST);
	fault_set(fault, FAULT_WRONG_IMAGE,
	          "%s holds no " MANIFEST
	          ", which the image for iOS 17 and later has; give --image "
	          "a folder such as /Library/Developer/DeveloperDiskImages, ~/.pymobiledevice3 or "
	          "go-ios's devimages",
	          folder);
	struct image_choice *choices = xcalloc(found.gl_pathc + 1, sizeof *choices);
	for (size_t i = 0; i < found.gl_pathc; i++) {
		struct fault ignored;
		choices[i].path = found.gl_pathv[i];
		if (found.gl_pathc > 1 &&
		    read_manifest(image, choices[i].path, identifiers, &ignored))
			rank(&choices[i], image,
			     has_ticket(context, ticket_digest(image->identity, TICKET_IMAGE)));
	}
	qsort(choices, found.gl_pathc, sizeof *choices, best_first);
	bool usable = false;
	for (size_t i = 0; i < found.gl_pathc && !usable; i++) {
		struct fault later, *its = i ? &later : fault;
		usable = read_manifest(image, choices[i].path, identifiers, its) &&
		         read_listed(image, choices[i].path, false, its) &&
		         read_listed(image, choices[i].path, true, its);
	}
	free(choices);
	globfree(&found);
	return usable;
}

void image_free(struct disk_image *image)
{
	buf_free(&image->path);
	buf_free(&image->bytes);
	buf_free(&image->signature);
	buf_free(&image->trust_cache);
	plist_free(image->manifest);
}
