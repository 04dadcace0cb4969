#include "kdt-tap/tunnel/tunnel.h"

#include <openssl/rand.h>
#include <string.h>

#include "common/base/buf.h"
#include "kdt-tap/base/log.h"
#include "kdt-tap/tunnel/external.h"
#include "kdt-tap/tunnel/stack.h"

#define PROXY "com.apple.internal.devicecompute.CoreDeviceProxy"
#define REMEDY \
	"`sudo pymobiledevice3 remote tunneld` or `sudo ios tunnel start` (go-ios) starts one"

#define MIN_PAUSE 0.03

enum {
	RSD_TRIES = 6
};

/* What is sought, and where its description goes. */
struct search {
	const char *udid; /* or NULL for any one phone */
	struct device *device;
	struct fault *fault;
};

/* At random, or two clients would keep displacing each other. */
static double random_pause(void)
{
	uint8_t chance = 0;
	RAND_bytes(&chance, 1);
	return MIN_PAUSE * (1 + chance / 64.0);
}

/* RSD has one client on a tunnel, and resets it when another arrives. */
static struct rsd_connection *by_endpoint(const struct search *search,
                                          const struct tunnel_endpoint *endpoint,
                                          const struct address *daemon)
{
	struct fault *fault = search->fault;
	for (int tries = 1;; tries++) {
		struct rsd_connection *connection = rsd_connection_discover(
			external_network(endpoint, daemon), search->udid, search->device, fault);
		if (connection)
			search->device->transport = daemon ? "tunneld" : "rsd";
		if (connection || fault->kind != FAULT_DISCONNECTED)
			return connection;
		if (tries == RSD_TRIES) {
			fault_set(
				fault, fault->kind,
				"%s. That happened %d times: is another program opening RSD there?",
				fault->message, tries);
			return NULL;
		}
		log_detail("%s; trying again", fault->message);
		if (!deadline_pause(tries * random_pause(), fault))
			return NULL;
	}
}

static struct rsd_connection *by_daemon(const struct search *search, const struct address *daemon)
{
	struct fault *fault = search->fault;
	struct tunnel_list tunnels;
	if (!external_list(daemon, search->udid, &tunnels, fault))
		tunnels.count = 0;
	/* A daemon may still list a tunnel that has died. */
	for (size_t i = 0; i < tunnels.count && fault->kind != FAULT_STOPPED; i++) {
		struct rsd_connection *connection =
			by_endpoint(search, &tunnels.endpoints[i], daemon);
		if (connection)
			return connection;
		log_detail("%s", fault->message);
	}
	fault_set(fault, fault->kind, "the tunnel daemon at %s port %u: %s", daemon->host,
	          daemon->port, fault->message);
	return NULL;
}

static struct rsd_connection *by_named_daemon(const struct search *search,
                                              const struct address *daemon)
{
	struct fault *fault = search->fault;
	struct rsd_connection *connection = by_daemon(search, daemon);
	if (!connection && fault->kind == FAULT_NO_TUNNEL)
		fault_set(fault, FAULT_NO_TUNNEL, "%s; " REMEDY, fault->message);
	return connection;
}

/* The fault says, on entry, why our own tunnel will not do. */
static struct rsd_connection *by_usual_daemons(const struct search *search)
{
	static const struct address usual[] = { { "127.0.0.1", 49151 }, { "127.0.0.1", 60105 } };
	struct fault *fault = search->fault;
	struct rsd_connection *connection = NULL;
	struct buf why = { 0 };
	struct buf tried = { 0 };
	buf_add_text(&why, fault->message);
	log_detail("%s", why.data);
	for (size_t i = 0; i < COUNT_OF(usual) && !connection && fault->kind != FAULT_STOPPED;
	     i++) {
		connection = by_daemon(search, &usual[i]);
		buf_printf(&tried, "%s%s", i ? "; " : "", connection ? "" : fault->message);
	}
	if (!connection && fault->kind != FAULT_STOPPED)
		fault_set(fault, FAULT_NO_TUNNEL,
		          "%s; it needs an outside tunnel: " REMEDY
		          ", and --tunneld or --rsd names one elsewhere (tried %s)",
		          why.data, tried.data);
	buf_free(&why);
	buf_free(&tried);
	return connection;
}

/* Phones are known to refuse a tunnel over Wi-Fi, in no one way. */
static bool external_may_help(const struct search *search)
{
	enum fault_kind kind = search->fault->kind;
	return kind == FAULT_NO_TUNNEL ||
	       (strcmp(search->device->transport, "network") == 0 &&
	        (kind == FAULT_DISCONNECTED || kind == FAULT_TIMEOUT || kind == FAULT_PROTOCOL));
}

static struct network *own_network(const struct search *search, struct phone *phone)
{
	const char *ios = search->device->ios;
	struct fault *fault = search->fault;
	if (!device_at_least(search->device, 17, 4)) {
		fault_set(fault, FAULT_NO_TUNNEL, "iOS %s offers no tunnel through usbmuxd", ios);
		return NULL;
	}
	struct stream *carrier = phone_service(phone, PROXY, fault);
	if (carrier)
		return stack_open(carrier, deadline_in(ANSWER_SECONDS), fault);
	if (fault->kind == FAULT_NO_IMAGE)
		fault_set(fault, FAULT_NO_TUNNEL, "this phone (iOS %s) does not offer " PROXY, ios);
	return NULL;
}

static struct rsd_connection *by_version(const struct search *search, struct phone *phone)
{
	struct network *network = own_network(search, phone);
	if (network)
		return rsd_connection_discover(network, NULL, search->device, search->fault);
	return external_may_help(search) ? by_usual_daemons(search) : NULL;
}

struct rsd_connection *tunnel_open(const struct tunnel_options *options, struct phone *phone,
                                   struct device *device, struct fault *fault)
{
	struct fault trouble = { 0 }; /* of ways that failed, which a later one may make good */
	struct search search = { device->udid[0] ? device->udid : options->udid, device, &trouble };
	struct rsd_connection *connection;
	log_step("tunnel");
	if (options->rsd.host[0])
		connection = by_endpoint(&search, &(struct tunnel_endpoint){ .rsd = options->rsd },
		                         NULL);
	else if (options->tunneld.host[0])
		connection = by_named_daemon(&search, &options->tunneld);
	else
		connection = by_version(&search, phone);
	if (!connection)
		*fault = trouble;
	return connection;
}
