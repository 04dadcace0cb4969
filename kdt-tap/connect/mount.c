/* The developer image: found where Xcode, pymobiledevice3 or go-ios keeps it, and mounted. */
#include <errno.h>
#include <glob.h>
#include <inttypes.h>
#include <openssl/sha.h>
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>

#include "common/base/list.h"
#include "kdt-tap/base/host.h"
#include "kdt-tap/connect/link.h"
#include "kdt-tap/connect/ticket.h"
#include "kdt-tap/link/http.h"

#define MOUNTER "com.apple.mobile.mobile_image_mounter"
#define VARIANT "DeveloperDiskImage"
#define DMG "DeveloperDiskImage.dmg"
#define MANIFEST "BuildManifest.plist"
#define SUPPORT "Contents/Developer/Platforms/iPhoneOS.platform/DeviceSupport/"
/* Plain HTTP: the HTTPS chain ends at a root that few systems trust. The phone checks tickets. */
#define APPLE_SIGNER "http://gs.apple.com"
#define SIGN_PATH "/TSS/controller?action=2"

enum {
	MAX_IMAGE = 256 * 1024 * 1024,
	MAX_OTHER_FILE = 16 * 1024 * 1024,
	MAX_MINOR = 99,
	PIECE = 64 * 1024,
	LIST_SECONDS = 3,
	SIGN_SECONDS = 15,
	MOUNT_SECONDS = 60, /* the phone checks the whole image first */
};

struct mount {
	struct phone_link *link;
	struct fault fault;
	glob_t found;
	struct buf path, image, signature;
	/* From iOS 17, when the signature is a ticket for this one phone. */
	struct buf trust_cache;
	plist_t identifiers, manifest;
	plist_t identity; /* the phone's entry in the manifest */
};

static void hang_up(struct stream *mounter)
{
	struct fault ignored;
	message_send(mounter, message_new("Command", "Hangup", NULL), deadline_in(0), &ignored);
	stream_close(mounter);
}

/* Each question starts the service anew, as a phone hangs up after some answers. */
static plist_t query(struct mount *mount, plist_t stolen, double seconds)
{
	struct stream *mounter = link_service(mount->link, MOUNTER, &mount->fault);
	if (mounter == NULL) {
		plist_free(stolen);
		return NULL;
	}
	plist_t reply = message_ask(mounter, stolen, seconds, &mount->fault);
	if (reply == NULL)
		fault_within(&mount->fault, "the image mounter");
	hang_up(mounter);
	return reply;
}

/* Sets the fault, of that kind unless the reply tells a better one or is NULL. Returns false. */
static bool refused(plist_t reply, enum fault_kind kind, struct fault *fault)
{
	const char *error = message_text(reply, "Error");
	const char *detail = message_text(reply, "DetailedError");
	if (detail && strstr(detail, "Developer mode is not enabled"))
		return fault_developer_mode(fault);
	return message_answered(reply, fault) &&
	       fault_set(fault, kind, "%.100s%s%.600s", error ? error : "an unknown answer",
	                 detail ? ": " : "", detail ? detail : "");
}

/* LookupImage can come back empty although an image is mounted; CopyDevices does not. */
static bool has_image(struct mount *mount)
{
	message_auto_t reply =
		query(mount, message_new("Command", "CopyDevices", NULL), LIST_SECONDS);
	plist_t entries = plist_dict_get_item(reply, "EntryList");
	for (uint32_t i = 0; i < plist_array_get_size(entries); i++) {
		plist_t entry = plist_array_get_item(entries, i);
		if (message_is(entry, "DiskImageType", "Developer") ||
		    message_is(entry, "DiskImageType", "Personalized"))
			return true;
	}
	return false;
}

/* A copy of that member of the phone's reply; or NULL. */
static plist_t query_for(struct mount *mount, const char *command, const char *key, plist_type type)
{
	struct fault *fault = &mount->fault;
	plist_t request = message_new("Command", command, "PersonalizedImageType", VARIANT, NULL);
	message_auto_t reply = query(mount, request, ANSWER_SECONDS);
	if (plist_get_node_type(plist_dict_get_item(reply, key)) == type)
		return plist_copy(plist_dict_get_item(reply, key));
	refused(reply, FAULT_PROTOCOL, fault);
	if (reply && fault->kind == FAULT_PROTOCOL)
		fault_set(fault, FAULT_PROTOCOL,
		          "the image mounter refused %s (%s); restart the phone", command,
		          fault->message);
	return NULL;
}

/* The signature becomes the ticket that the phone holds for the identity's image, or empty. */
static bool fetch_cached_ticket(struct mount *mount)
{
	struct byte_range digest = ticket_digest(mount->identity, TICKET_IMAGE);
	plist_t request = message_new("Command", "QueryPersonalizationManifest",
	                              "PersonalizedImageType", VARIANT, "ImageType", VARIANT, NULL);
	plist_dict_set_item(request, "ImageSignature", plist_new_data(digest.data, digest.size));
	message_auto_t reply = query(mount, request, ANSWER_SECONDS);
	struct byte_range ticket = message_data(reply, "ImageSignature");
	mount->signature.size = 0;
	buf_add(&mount->signature, ticket.data, ticket.size);
	/* Any other error is a miss, and so is a phone that only hangs up. */
	return message_answered(reply, &mount->fault) || mount->fault.kind == FAULT_DISCONNECTED;
}

/* False with no fault if an image has been mounted meanwhile. */
static bool await_status(struct stream *mounter, const char *status, struct fault *fault)
{
	message_auto_t reply = message_receive(mounter, deadline_in(MOUNT_SECONDS), fault);
	const char *detail = message_text(reply, "DetailedError");
	if (detail && strstr(detail, "is already mounted"))
		return fault_set(fault, FAULT_NONE, "%s", detail);
	return (message_is(reply, "Status", status) && !message_text(reply, "Error")) ||
	       refused(reply, FAULT_WRONG_IMAGE, fault);
}

static plist_t image_command(const struct mount *mount, const char *command)
{
	const char *type = mount->identity ? "Personalized" : "Developer";
	plist_t request = message_new("Command", command, "ImageType", type, NULL);
	plist_t signature = plist_new_data(mount->signature.data, mount->signature.size);
	plist_dict_set_item(request, "ImageSignature", signature);
	return request;
}

static bool send_image(struct mount *mount, struct stream *mounter)
{
	struct fault *fault = &mount->fault;
	const struct buf *image = &mount->image, *cache = &mount->trust_cache;
	plist_t request = image_command(mount, "ReceiveBytes");
	plist_dict_set_item(request, "ImageSize", plist_new_uint(image->size));
	if (!message_send(mounter, request, deadline_in(ANSWER_SECONDS), fault) ||
	    !await_status(mounter, "ReceiveBytesAck", fault))
		return false;
	for (size_t done = 0; done < image->size; done += PIECE)
		if (!mounter->write(mounter, image->data + done, MIN(image->size - done, PIECE),
		                    deadline_in(ANSWER_SECONDS), fault))
			return false;
	if (!await_status(mounter, "Complete", fault))
		return false;
	request = image_command(mount, "MountImage");
	if (mount->identity)
		plist_dict_set_item(request, "ImageTrustCache",
		                    plist_new_data(cache->data, cache->size));
	return message_send(mounter, request, deadline_in(ANSWER_SECONDS), fault) &&
	       await_status(mounter, "Complete", fault);
}

/* An image that the phone does not accept is FAULT_WRONG_IMAGE, in the phone's own words. */
static bool upload(struct mount *mount)
{
	log_detail("mounting %s", mount->path.data);
	struct stream *mounter = link_service(mount->link, MOUNTER, &mount->fault);
	if (mounter == NULL)
		return false;
	bool mounted = send_image(mount, mounter);
	hang_up(mounter);
	return mounted;
}

/* Adds the files that match a pattern under the folder, whose own name is no pattern. */
static void search(struct mount *mount, const char *place, const char *rest)
{
	AUTO_FREE struct buf pattern = { 0 };
	for (const char *at = mount->link->route->image_folder; *at; at++)
		buf_printf(&pattern, "%s%c", strchr("\\*?[", *at) ? "\\" : "", *at);
	buf_printf(&pattern, "/%s%s", place, rest);
	if (mount->found.gl_pathc == 0)
		globfree(&mount->found);
	glob(pattern.data, mount->found.gl_pathc ? GLOB_APPEND : 0, NULL, &mount->found);
}

static bool read_file(struct buf *to, const char *path, size_t max, struct fault *fault)
{
	return file_read(to, path, max) ||
	       fault_set(fault, FAULT_WRONG_IMAGE,
	                 "cannot read %s: %s; copy the image's folder again", path,
	                 strerror(errno));
}

/* Up to iOS 16: that of the phone's release, or else of the nearest earlier one of its major. */
static bool find_signed(struct mount *mount)
{
	static const char *const places[] = { "", "devimages/", SUPPORT, ("Xcode.app/" SUPPORT) };
	struct version version = device_version(&mount->link->device);
	search(mount, "", DMG);
	for (; !mount->found.gl_pathc && version.minor >= 0 && version.minor <= MAX_MINOR;
	     version.minor--) {
		for (size_t i = 0; i < 2 * COUNT_OF(places); i++) {
			/* Xcode's older folders add a build number: "12.4 (16G73)". */
			AUTO_FREE char *rest = xprintf("%ld.%ld%s/" DMG, version.major,
			                               version.minor, i % 2 ? "[ .]*" : "");
			search(mount, places[i / 2], rest);
		}
	}
	if (mount->found.gl_pathc == 0)
		return fault_set(
			&mount->fault, FAULT_WRONG_IMAGE,
			"%s holds no " DMG " for iOS %s; give --image a folder that does, "
			"such as Xcode's DeviceSupport, ~/.pymobiledevice3 or go-ios's devimages",
			mount->link->route->image_folder, mount->link->device.ios);
	buf_add_text(&mount->path, mount->found.gl_pathv[0]);
	AUTO_FREE char *beside = xprintf("%s.signature", mount->path.data);
	return read_file(&mount->signature, beside, MAX_OTHER_FILE, &mount->fault) &&
	       read_file(&mount->image, mount->path.data, MAX_IMAGE, &mount->fault);
}

static bool mount_signed(struct mount *mount)
{
	struct fault *fault = &mount->fault;
	if (!find_signed(mount))
		return false;
	return upload(mount) ||
	       (fault->kind == FAULT_WRONG_IMAGE &&
	        fault_set(fault, FAULT_WRONG_IMAGE,
	                  "the phone refused the image %s (%s); give --image the one for iOS %s",
	                  mount->path.data, fault->message, mount->link->device.ios));
}

static bool has_digest(const struct buf *bytes, struct byte_range wanted)
{
	uint8_t digest[SHA384_DIGEST_LENGTH];
	return wanted.size == sizeof digest &&
	       SHA384((const uint8_t *)bytes->data, bytes->size, digest) &&
	       memcmp(digest, wanted.data, sizeof digest) == 0;
}

/* pymobiledevice3 renames the files, so each name is tried, and the digest decides. */
static bool read_listed(struct mount *mount, const char *manifest, bool is_image,
                        struct fault *fault)
{
	const char *file = is_image ? TICKET_IMAGE : TICKET_TRUST_CACHE;
	const char *names[] = { ticket_path(mount->identity, file),
		                is_image ? "Image.dmg" : "Image.trustcache",
		                is_image ? NULL : "Image.dmg.trustcache" };
	struct buf *to = is_image ? &mount->image : &mount->trust_cache, *path = &mount->path;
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
			if (has_digest(to, ticket_digest(mount->identity, file)))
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

static bool read_manifest(struct mount *mount, const char *path, struct fault *fault)
{
	if (!read_file(&mount->image, path, MAX_OTHER_FILE, fault))
		return false;
	plist_free(mount->manifest);
	mount->manifest = message_parse(mount->image.data, mount->image.size);
	if (mount->manifest == NULL)
		return fault_set(fault, FAULT_WRONG_IMAGE,
		                 "%s is no property list; copy the image's folder again", path);
	mount->identity = ticket_identity(mount->manifest, mount->identifiers);
	uint64_t board = 0, chip = 0;
	message_u64(mount->identifiers, "BoardId", &board);
	message_u64(mount->identifiers, "ChipID", &chip);
	return mount->identity ||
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

/* One with a ticket on the phone, or else the newest build. The file's time breaks a tie. */
static struct image_choice rank(struct mount *mount, const char *path)
{
	struct fault ignored;
	if (mount->found.gl_pathc == 1 || !read_manifest(mount, path, &ignored))
		return (struct image_choice){ .path = path };
	bool has_ticket = fetch_cached_ticket(mount) && mount->signature.size;
	struct stat file = { 0 };
	stat(path, &file);
	/* A build is like 17E5179g, and the letter at its end marks a beta. */
	const char *build = message_text(mount->manifest, "ProductBuildVersion");
	char *rest;
	long major = strtol(build ? build : "", &rest, 10), train = (unsigned char)*rest;
	long number = strtol(rest + (train != 0), &rest, 10);
	return (struct image_choice){
		path, { 1, has_ticket, major, train, !*rest, number, file.st_mtime }
	};
}

static int best_first(const void *left, const void *right)
{
	const struct image_choice *a = left, *b = right;
	for (size_t i = 0; i < COUNT_OF(a->rank); i++)
		if (a->rank[i] != b->rank[i])
			return ORDER(b->rank[i], a->rank[i]);
	return strcmp(b->path, a->path);
}

/* The best image whose manifest lists the phone, and whose files have the manifest's digests. */
static bool find_personalized(struct mount *mount)
{
	search(mount, "", MANIFEST);
	search(mount, "Restore/", MANIFEST);
	search(mount, "iOS_DDI/Restore/", MANIFEST);
	search(mount, "Xcode_iOS_DDI_Personalized/", MANIFEST);
	search(mount, "ddi-*/Restore/", MANIFEST);
	search(mount, "devimages/ddi-*/Restore/", MANIFEST);
	if (mount->found.gl_pathc == 0)
		return fault_set(&mount->fault, FAULT_WRONG_IMAGE,
		                 "%s holds no " MANIFEST ", which the image for iOS 17 and later "
		                 "has; give --image a folder such as /Library/Developer/"
		                 "DeveloperDiskImages, ~/.pymobiledevice3 or go-ios's devimages",
		                 mount->link->route->image_folder);
	AUTO_FREE LIST(struct image_choice) choices = { 0 };
	for (size_t i = 0; i < mount->found.gl_pathc; i++)
		list_add(&choices, rank(mount, mount->found.gl_pathv[i]));
	list_sort(&choices, best_first);
	for (size_t i = 0; i < choices.count; i++) {
		const char *path = choices.items[i].path;
		/* Only the best one's fault is told. */
		struct fault ignored, *fault = i ? &ignored : &mount->fault;
		if (read_manifest(mount, path, fault) && read_listed(mount, path, false, fault) &&
		    read_listed(mount, path, true, fault))
			return true;
	}
	return false;
}

/* Asks once. The ticket becomes the signature. */
static bool ask_signer(struct mount *mount, plist_t nonce)
{
	struct fault *fault = &mount->fault;
	const char *url =
		mount->link->route->sign_url ? mount->link->route->sign_url : APPLE_SIGNER;
	AUTO_FREE struct buf xml = { 0 }, reply = { 0 };
	ticket_add_request(&xml, mount->identity, mount->identifiers, nonce);
	if (xml.size > HTTP_MAX_POST)
		return fault_set(fault, FAULT_WRONG_IMAGE, "its signing request is over %d KiB",
		                 HTTP_MAX_POST / 1024);
	log_detail("asking %s for a ticket", url);
	struct http_call call = { SIGN_PATH, TICKET_MAX_REPLY, SIGN_SECONDS, .by_proxy = true };
	snprintf(call.url, sizeof call.url, "%s", url);
	memcpy(call.post, xml.data, call.post_size = xml.size);
	int status = http_exchange(&call, &reply, fault);
	mount->signature.size = 0;
	if (status == 200 && ticket_from_reply(&reply, &mount->signature, fault))
		return true;
	if (status > 0 && status != 200)
		fault_set(fault, FAULT_PROTOCOL, "code=%d", status);
	if (fault->kind == FAULT_TIMEOUT)
		fault_set(fault, FAULT_SIGNING,
		          "did not answer in %d s; try again later, or set http_proxy if this "
		          "network needs one",
		          SIGN_SECONDS);
	else if (fault->kind == FAULT_DISCONNECTED)
		fault_set(fault, FAULT_SIGNING,
		          "cannot be reached (%s); a first mount needs the internet: check the "
		          "network, http_proxy and --sign-url",
		          fault->message);
	else if (fault->kind == FAULT_PROTOCOL)
		fault_set(fault, FAULT_SIGNING,
		          "gave no good HTTP answer (%s); try again later, and check --sign-url",
		          fault->message);
	return fault->kind == FAULT_SIGNING &&
	       fault_set(fault, FAULT_SIGNING, "the signer at %s %s", url, fault->message);
}

static bool mount_personalized(struct mount *mount)
{
	struct fault *fault = &mount->fault;
	mount->identifiers = query_for(mount, "QueryPersonalizationIdentifiers",
	                               "PersonalizationIdentifiers", PLIST_DICT);
	if (!mount->identifiers || !find_personalized(mount) || !fetch_cached_ticket(mount))
		return false;
	/* The phone finds its ticket by the image's digest alone, so that ticket may be stale. */
	if (mount->signature.size) {
		if (upload(mount))
			return true;
		/* A phone may refuse by hanging up. One that has gone gives no nonce to sign. */
		if (fault->kind != FAULT_WRONG_IMAGE && fault->kind != FAULT_DISCONNECTED)
			return false;
		log_detail("the phone's own ticket is stale: %s", fault->message);
	}
	message_auto_t nonce = query_for(mount, "QueryNonce", "PersonalizationNonce", PLIST_DATA);
	if (nonce && ask_signer(mount, nonce) && upload(mount))
		return true;
	return fault->kind == FAULT_WRONG_IMAGE &&
	       fault_set(fault, FAULT_WRONG_IMAGE,
	                 "the phone refused the image %s with a new ticket (%s); give --image the "
	                 "one from the newest Xcode, and check --sign-url",
	                 mount->path.data, fault->message);
}

bool mount_image(struct phone_link *link, struct fault *fault)
{
	struct mount mount = { .link = link };
	if (has_image(&mount))
		return true;
	if (link->route->image_folder == NULL)
		return fault_set(fault, FAULT_NO_IMAGE,
		                 "the phone has no Instruments service, as the developer disk "
		                 "image is not mounted; add --image DIR, or after each restart "
		                 "mount it with `pymobiledevice3 mounter auto-mount`, "
		                 "`ios image auto` or Xcode");
	log_step("mount");
	bool personalized = device_at_least(&link->device, 17, 0);
	link->mounted = personalized ? mount_personalized(&mount) : mount_signed(&mount);
	bool is_there = link->mounted || mount.fault.kind == FAULT_NONE;
	if (is_there)
		log_passed("the developer image is mounted");
	else
		*fault = mount.fault;
	globfree(&mount.found);
	buf_free(&mount.path);
	buf_free(&mount.image);
	buf_free(&mount.signature);
	buf_free(&mount.trust_cache);
	plist_free(mount.identifiers);
	plist_free(mount.manifest);
	return is_there;
}
