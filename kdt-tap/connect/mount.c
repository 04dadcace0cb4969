#include "kdt-tap/connect/mount.h"

#include <string.h>

#include "kdt-tap/base/log.h"
#include "kdt-tap/connect/image.h"
#include "kdt-tap/connect/ticket.h"
#include "kdt-tap/link/http.h"

#define VARIANT "DeveloperDiskImage"

enum {
	PIECE = 64 * 1024,
	LIST_SECONDS = 3,
	MOUNT_SECONDS = 60, /* the phone checks the whole image first */
};

static void hang_up(struct stream *stream)
{
	struct fault ignored;
	message_send(stream, message_new("Command", "Hangup", NULL), deadline_in(0), &ignored);
	stream_close(stream);
}

static plist_t query(const struct mounter *mounter, plist_t stolen, double seconds,
                     struct fault *fault)
{
	struct stream *stream = mounter->start(mounter->context, fault);
	if (stream == NULL) {
		plist_free(stolen);
		return NULL;
	}
	struct deadline deadline = deadline_in(seconds);
	plist_t reply = message_send(stream, stolen, deadline, fault)
	                        ? message_receive(stream, deadline, fault)
	                        : NULL;
	if (reply == NULL)
		fault_within(fault, "the image mounter");
	hang_up(stream);
	return reply;
}

static bool detail_has(plist_t reply, const char *words)
{
	const char *detail = message_text(reply, "DetailedError");
	return detail && strstr(detail, words);
}

/* Sets the fault, of that kind unless the reply tells a better one. */
static void refused(plist_t reply, enum fault_kind kind, struct fault *fault)
{
	const char *error = message_text(reply, "Error");
	const char *detail = message_text(reply, "DetailedError");
	if (detail_has(reply, "Developer mode is not enabled"))
		fault_developer_mode(fault);
	else if (!message_says_locked(reply, fault))
		fault_set(fault, kind, "%.100s%s%.600s", error ? error : "an unknown answer",
		          detail ? ": " : "", detail ? detail : "");
}

/* LookupImage can come back empty although an image is mounted; this list does not. Whether it
 * lists a developer image. False too if it gives no answer. */
static bool mounter_has_image(const struct mounter *mounter)
{
	struct fault ignored;
	plist_t reply =
		query(mounter, message_new("Command", "CopyDevices", NULL), LIST_SECONDS, &ignored);
	plist_t entries = plist_dict_get_item(reply, "EntryList");
	bool found = false;
	for (uint32_t i = 0; i < plist_array_get_size(entries); i++) {
		plist_t entry = plist_array_get_item(entries, i);
		found |= message_is(entry, "DiskImageType", "Developer") ||
		         message_is(entry, "DiskImageType", "Personalized");
	}
	plist_free(reply);
	return found;
}

static plist_t query_for(const struct mounter *mounter, const char *command, const char *key,
                         plist_type type, struct fault *fault)
{
	plist_t reply = query(
		mounter, message_new("Command", command, "PersonalizedImageType", VARIANT, NULL),
		ANSWER_SECONDS, fault);
	if (reply == NULL || plist_get_node_type(plist_dict_get_item(reply, key)) == type)
		return reply;
	refused(reply, FAULT_PROTOCOL, fault);
	if (fault->kind == FAULT_PROTOCOL)
		fault_set(fault, FAULT_PROTOCOL,
		          "the image mounter refused %s (%s); restart the phone", command,
		          fault->message);
	plist_free(reply);
	return NULL;
}

/* Each gives the phone's whole reply, or NULL with a fault. */
static plist_t mounter_identifiers(const struct mounter *mounter, struct fault *fault)
{
	return query_for(mounter, "QueryPersonalizationIdentifiers", "PersonalizationIdentifiers",
	                 PLIST_DICT, fault);
}

static plist_t mounter_nonce(const struct mounter *mounter, struct fault *fault)
{
	return query_for(mounter, "QueryNonce", "PersonalizationNonce", PLIST_DATA, fault);
}

/* Adds the ticket that the phone holds for the image with that digest, if it has one. */
static bool mounter_cached_ticket(const struct mounter *mounter, struct byte_range digest,
                                  struct buf *ticket, struct fault *fault)
{
	plist_t request = message_new("Command", "QueryPersonalizationManifest",
	                              "PersonalizedImageType", VARIANT, "ImageType", VARIANT, NULL);
	message_set_data(request, "ImageSignature", digest);
	plist_t reply = query(mounter, request, ANSWER_SECONDS, fault);
	struct byte_range found = message_data(reply, "ImageSignature");
	if (found.data)
		buf_add(ticket, found.data, found.size);
	/* Any other error is a miss, and so is a phone that only hangs up. */
	bool answered =
		reply ? !message_says_locked(reply, fault) : fault->kind == FAULT_DISCONNECTED;
	plist_free(reply);
	return answered;
}

static enum mount_result await_status(struct stream *stream, const char *status,
                                      struct fault *fault)
{
	plist_t reply = message_receive(stream, deadline_in(MOUNT_SECONDS), fault);
	enum mount_result result = MOUNT_FAILED;
	if (detail_has(reply, "is already mounted"))
		result = MOUNT_WAS_THERE;
	else if (message_is(reply, "Status", status) && !message_text(reply, "Error"))
		result = MOUNT_DONE;
	else if (reply)
		refused(reply, FAULT_WRONG_IMAGE, fault);
	plist_free(reply);
	return result;
}

static enum mount_result command(struct stream *stream, plist_t stolen, const char *status,
                                 struct fault *fault)
{
	return message_send(stream, stolen, deadline_in(ANSWER_SECONDS), fault)
	               ? await_status(stream, status, fault)
	               : MOUNT_FAILED;
}

static enum mount_result upload(struct stream *stream, struct byte_range image, struct fault *fault)
{
	for (size_t done = 0; done < image.size; done += PIECE)
		if (!stream->write(stream, (const char *)image.data + done,
		                   image.size - done < PIECE ? image.size - done : PIECE,
		                   deadline_in(ANSWER_SECONDS), fault))
			return MOUNT_FAILED;
	return await_status(stream, "Complete", fault);
}

enum mount_result mounter_mount(const struct mounter *mounter, struct byte_range image,
                                struct byte_range signature, struct byte_range trust_cache,
                                struct fault *fault)
{
	struct stream *stream = mounter->start(mounter->context, fault);
	if (stream == NULL)
		return MOUNT_FAILED;
	const char *type = trust_cache.data ? "Personalized" : "Developer";
	plist_t request = message_new("Command", "ReceiveBytes", "ImageType", type, NULL);
	message_set_data(request, "ImageSignature", signature);
	plist_dict_set_item(request, "ImageSize", plist_new_uint(image.size));
	enum mount_result result = command(stream, request, "ReceiveBytesAck", fault);
	if (result == MOUNT_DONE)
		result = upload(stream, image, fault);
	if (result == MOUNT_DONE) {
		request = message_new("Command", "MountImage", "ImageType", type, NULL);
		message_set_data(request, "ImageSignature", signature);
		if (trust_cache.data)
			message_set_data(request, "ImageTrustCache", trust_cache);
		result = command(stream, request, "Complete", fault);
	}
	hang_up(stream);
	return result;
}

/* Plain HTTP: the HTTPS chain ends at a root that few systems trust. The phone checks the ticket.
 */
#define APPLE_SIGNER "http://gs.apple.com"

enum {
	SIGN_SECONDS = 15
};

static bool post_request(const char *url, const struct buf *xml, struct buf *ticket,
                         struct fault *fault)
{
	struct buf reply = { 0 };
	log_detail("asking %s for a ticket", url);
	int status = http_exchange(&(struct http_request){ url, "/TSS/controller?action=2", xml,
	                                                   true, TICKET_MAX_REPLY, SIGN_SECONDS },
	                           &reply, fault);
	bool issued = status == 200 && ticket_from_reply(reply.data, reply.size, ticket, fault);
	buf_free(&reply);
	if (status == 200)
		return issued;
	if (status > 0)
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
	return false;
}

/* Sends the request once, to Apple if `url` is NULL, and adds the ticket. */
static bool signer_ask(const char *url, plist_t request, struct buf *ticket, struct fault *fault)
{
	struct buf xml = { 0 };
	url = url ? url : APPLE_SIGNER;
	message_add_xml(&xml, request);
	bool issued = xml.size <= HTTP_MAX_POST ? post_request(url, &xml, ticket, fault)
	                                        : fault_set(fault, FAULT_WRONG_IMAGE,
	                                                    "its signing request is over %d KiB",
	                                                    HTTP_MAX_POST / 1024);
	if (!issued && fault->kind == FAULT_SIGNING)
		fault_set(fault, FAULT_SIGNING, "the signer at %s %s", url, fault->message);
	buf_free(&xml);
	return issued;
}

static struct byte_range span_of(const struct buf *buf)
{
	return (struct byte_range){ buf->size ? buf->data : NULL, buf->size };
}

static enum mount_result mount_with(const struct mounter *mounter, const struct disk_image *image,
                                    const struct buf *signature, struct fault *fault)
{
	log_detail("mounting %s", image->path.data);
	return mounter_mount(mounter, span_of(&image->bytes), span_of(signature),
	                     span_of(&image->trust_cache), fault);
}

static enum mount_result mount_signed(const struct mounter *mounter, const struct device *device,
                                      const char *folder, struct disk_image *image,
                                      struct fault *fault)
{
	if (!image_find_signed(image, folder, device, fault))
		return MOUNT_FAILED;
	enum mount_result result = mount_with(mounter, image, &image->signature, fault);
	if (result == MOUNT_FAILED && fault->kind == FAULT_WRONG_IMAGE)
		fault_set(fault, FAULT_WRONG_IMAGE,
		          "the phone refused the image %s (%s); give --image the one for iOS %s",
		          image->path.data, fault->message, device->ios);
	return result;
}

static enum mount_result sign_and_mount(const struct mounter *mounter, const char *url,
                                        plist_t identifiers, const struct disk_image *image,
                                        struct fault *fault)
{
	plist_t nonce = mounter_nonce(mounter, fault);
	if (nonce == NULL)
		return MOUNT_FAILED;
	plist_t request = ticket_request(image->identity, identifiers,
	                                 message_data(nonce, "PersonalizationNonce"));
	struct buf ticket = { 0 };
	enum mount_result result = signer_ask(url, request, &ticket, fault)
	                                   ? mount_with(mounter, image, &ticket, fault)
	                                   : MOUNT_FAILED;
	if (result == MOUNT_FAILED && fault->kind == FAULT_WRONG_IMAGE)
		fault_set(fault, FAULT_WRONG_IMAGE,
		          "the phone refused the image %s with a new ticket (%s); give --image the "
		          "one "
		          "from the newest Xcode, and check --sign-url",
		          image->path.data, fault->message);
	buf_free(&ticket);
	plist_free(request);
	plist_free(nonce);
	return result;
}

/* The phone finds its ticket by the image's digest alone, so that ticket may be stale. */
static enum mount_result mount_by_ticket(const struct mounter *mounter, const char *url,
                                         plist_t identifiers, struct disk_image *image,
                                         struct fault *fault)
{
	if (!mounter_cached_ticket(mounter, ticket_digest(image->identity, TICKET_IMAGE),
	                           &image->signature, fault))
		return MOUNT_FAILED;
	if (image->signature.size) {
		enum mount_result result = mount_with(mounter, image, &image->signature, fault);
		/* A phone may refuse by hanging up. One that has gone gives no nonce to sign. */
		if (result != MOUNT_FAILED ||
		    (fault->kind != FAULT_WRONG_IMAGE && fault->kind != FAULT_DISCONNECTED))
			return result;
		log_detail("the phone's own ticket is stale: %s", fault->message);
	}
	return sign_and_mount(mounter, url, identifiers, image, fault);
}

static bool has_ticket(const void *mounter, struct byte_range digest)
{
	struct buf ticket = { 0 };
	struct fault ignored;
	bool has = mounter_cached_ticket(mounter, digest, &ticket, &ignored) && ticket.size;
	buf_free(&ticket);
	return has;
}

static enum mount_result mount_personalized(const struct mounter *mounter,
                                            const struct mount_options *options,
                                            struct disk_image *image, struct fault *fault)
{
	plist_t reply = mounter_identifiers(mounter, fault);
	plist_t identifiers = plist_dict_get_item(reply, "PersonalizationIdentifiers");
	enum mount_result result = MOUNT_FAILED;
	if (reply && image_find_personalized(image, options->folder, identifiers, has_ticket,
	                                     mounter, fault))
		result = mount_by_ticket(mounter, options->sign_url, identifiers, image, fault);
	plist_free(reply);
	return result;
}

enum mount_result mount_image(const struct mounter *mounter, const struct device *device,
                              const struct mount_options *options, struct fault *fault)
{
	if (mounter_has_image(mounter))
		return MOUNT_WAS_THERE;
	if (options->folder == NULL) {
		fault_set(
			fault, FAULT_NO_IMAGE,
			"the phone has no Instruments service, as the developer disk image is not "
			"mounted; add --image DIR, or after each restart mount it with "
			"`pymobiledevice3 mounter auto-mount`, `ios image auto` or Xcode");
		return MOUNT_FAILED;
	}
	struct disk_image image = { 0 };
	log_step("mount");
	enum mount_result result =
		device_at_least(device, 17, 0)
			? mount_personalized(mounter, options, &image, fault)
			: mount_signed(mounter, device, options->folder, &image, fault);
	if (result != MOUNT_FAILED)
		log_passed("the developer image is mounted");
	image_free(&image);
	return result;
}
