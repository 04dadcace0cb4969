#include "kdt-tap/link/stream.h"

#include <errno.h>
#include <fcntl.h>
#include <netdb.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <openssl/err.h>
#include <openssl/pem.h>
#include <openssl/ssl.h>
#include <poll.h>
#include <string.h>
#include <unistd.h>

#include "common/ndjson/field.h"
#include "common/ndjson/format.h"

#define READ_AHEAD_BYTES (128 * 1024)

bool stream_read_all(struct stream *stream, void *to, size_t size, struct deadline deadline,
                     struct fault *fault)
{
	for (size_t done = 0; done < size;) {
		ssize_t n = stream->read(stream, (char *)to + done, size - done, deadline, fault);
		if (n <= 0)
			return n == 0 && deadline_fault(deadline, fault);
		done += (size_t)n;
	}
	return true;
}

bool stream_lost(const char *why, struct fault *fault)
{
	return fault_set(fault, FAULT_DISCONNECTED,
	                 "the connection was lost (%s); check the cable and the phone",
	                 why ? why : "closed by the other side");
}

void stream_close(struct stream *stream)
{
	if (stream)
		stream->close(stream);
}

bool address_parse(struct address *address, const char *text)
{
	const char *colon = strrchr(text, ':');
	uint64_t port;
	if (colon == NULL || !parse_u64(colon + 1, 10, &port) || port == 0 || port > UINT16_MAX)
		return false;
	size_t size = (size_t)(colon - text);
	if (size > 2 && text[0] == '[' && text[size - 1] == ']') {
		text++;
		size -= 2;
	} else if (memchr(text, ':', size) || text[0] == '[') {
		return false;
	}
	if (size == 0 || size >= sizeof address->host)
		return false;
	*address = (struct address){ .port = (uint16_t)port };
	memcpy(address->host, text, size);
	return true;
}

struct address address_of(const void *sockaddr, socklen_t size)
{
	const struct sockaddr *raw = sockaddr;
	struct address address = { 0 };
	char port[8];
	if ((raw->sa_family != AF_INET && raw->sa_family != AF_INET6) ||
	    getnameinfo(raw, size, address.host, sizeof address.host, port, sizeof port,
	                NI_NUMERICHOST | NI_NUMERICSERV) != 0)
		return (struct address){ 0 };
	address.port = (uint16_t)strtoul(port, NULL, 10);
	return address;
}

json_t *address_json(const struct address *address)
{
	static const char mapped[] = "::ffff:";
	struct address bare = *address;
	bare.host[strcspn(bare.host, "%")] = '\0';
	bool is_mapped = strncmp(bare.host, mapped, strlen(mapped)) == 0 && strchr(bare.host, '.');
	return bare.host[0] ? record_text(bare.host + (is_mapped ? strlen(mapped) : 0))
	                    : json_null();
}

/*
 * After a call that gave `result` and no success: 1 to call again, 0 if the deadline is over, -1
 * for a fault. In the clear it waits for `events`; TLS tells what it needs.
 */
static int await(const struct socket *self, ssize_t result, short events, struct deadline deadline,
                 struct fault *fault)
{
	int cause = errno;
	int error = self->ssl ? SSL_get_error(self->ssl, (int)result) : SSL_ERROR_SYSCALL;
	if (!self->ssl && (cause == EAGAIN || cause == EINTR))
		return deadline_wait(deadline, self->fd, events);
	if (error == SSL_ERROR_WANT_READ || error == SSL_ERROR_WANT_WRITE)
		return deadline_wait(deadline, self->fd,
		                     error == SSL_ERROR_WANT_READ ? POLLIN : POLLOUT);
	const char *reason = ERR_reason_error_string(ERR_peek_last_error());
	if (error == SSL_ERROR_SSL)
		fault_set(fault, FAULT_PROTOCOL,
		          "TLS failed: %s; replug the phone, or pair it again",
		          reason ? reason : "no reason given");
	else
		stream_lost(error == SSL_ERROR_SYSCALL && cause ? strerror(cause) : NULL, fault);
	ERR_clear_error();
	return -1;
}

static ssize_t socket_read(struct stream *stream, void *to, size_t capacity,
                           struct deadline deadline, struct fault *fault)
{
	const struct socket *self = (struct socket *)stream;
	for (;;) {
		errno = 0;
		ssize_t n = self->ssl ? SSL_read(self->ssl, to, (int)capacity)
		                      : read(self->fd, to, capacity);
		if (n > 0)
			return n;
		int next = await(self, n, POLLIN, deadline, fault);
		if (next <= 0)
			return next;
	}
}

static bool socket_write(struct stream *stream, const void *bytes, size_t size,
                         struct deadline deadline, struct fault *fault)
{
	const struct socket *self = (struct socket *)stream;
	for (size_t done = 0; done < size;) {
		const char *rest = (const char *)bytes + done;
		errno = 0;
		ssize_t n = self->ssl ? SSL_write(self->ssl, rest, (int)(size - done))
		                      : write(self->fd, rest, size - done);
		int next = n > 0 ? 1 : await(self, n, POLLOUT, deadline, fault);
		if (next <= 0)
			return next == 0 && deadline_fault(deadline, fault);
		done += n > 0 ? (size_t)n : 0;
	}
	return true;
}

static void socket_close(struct stream *stream)
{
	struct socket *self = (struct socket *)stream;
	SSL_free(self->ssl);
	close(self->fd);
	free(self);
}

static int never_block(int fd)
{
	return fcntl(fd, F_SETFL, fcntl(fd, F_GETFL) | O_NONBLOCK);
}

static struct address end_of(int fd, int (*get_name)(int, struct sockaddr *, socklen_t *))
{
	struct sockaddr_storage raw = { 0 };
	socklen_t size = sizeof raw;
	get_name(fd, (struct sockaddr *)&raw, &size);
	return address_of(&raw, size);
}

struct socket *socket_new(int fd)
{
	never_block(fd);
	setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){ 1 }, sizeof(int));
	struct socket *self = xmalloc(sizeof *self);
	*self = (struct socket){ .stream = { socket_read, socket_write, socket_close },
		                 .fd = fd,
		                 .self = end_of(fd, getsockname),
		                 .peer = end_of(fd, getpeername) };
	return self;
}

struct host_lookup {
	char host[256], port[8];
	struct addrinfo *found;
	int error;
};

static void look_up(void *state)
{
	struct host_lookup *lookup = state;
	struct addrinfo hints = { .ai_socktype = SOCK_STREAM, .ai_flags = AI_NUMERICSERV };
	lookup->error = getaddrinfo(lookup->host, lookup->port, &hints, &lookup->found);
}

static void forget(void *state)
{
	struct host_lookup *lookup = state;
	if (lookup->error == 0)
		freeaddrinfo(lookup->found);
}

static int connect_to(const struct addrinfo *peer, struct deadline deadline, struct fault *fault)
{
	int fd = socket(peer->ai_family, peer->ai_socktype, peer->ai_protocol);
	bool at_once = fd >= 0 && never_block(fd) == 0 &&
	               connect(fd, peer->ai_addr, peer->ai_addrlen) == 0;
	int error = at_once ? 0 : errno;
	if (error == EINPROGRESS && deadline_wait(deadline, fd, POLLOUT))
		getsockopt(fd, SOL_SOCKET, SO_ERROR, &error, &(socklen_t){ sizeof error });
	if (error == 0)
		return fd;
	if (fd >= 0)
		close(fd);
	if (error == EINPROGRESS)
		deadline_fault(deadline, fault);
	else
		fault_set(fault, FAULT_DISCONNECTED, "%s", strerror(error));
	return -1;
}

struct socket *socket_dial(const char *host, uint16_t port, struct deadline deadline,
                           struct fault *fault)
{
	struct host_lookup lookup = { 0 };
	snprintf(lookup.host, sizeof lookup.host, "%s", host);
	snprintf(lookup.port, sizeof lookup.port, "%u", port);
	if (!blocking_call(look_up, forget, &lookup, sizeof lookup, deadline, fault))
		return NULL;
	struct fault last = { 0 };
	int fd = -1;
	if (lookup.error)
		fault_set(&last, FAULT_DISCONNECTED, "%s", gai_strerror(lookup.error));
	for (const struct addrinfo *peer = lookup.found; peer && fd < 0; peer = peer->ai_next)
		fd = connect_to(peer, deadline, &last);
	forget(&lookup);
	if (fd >= 0)
		return socket_new(fd);
	fault_set(fault, last.kind, "cannot connect to %s port %u: %s", host, port, last.message);
	return NULL;
}

static char no_password[] = "";

static BIO *pem_of(plist_t pair_record, const char *key)
{
	uint64_t size = 0;
	const char *pem = plist_get_data_ptr(plist_dict_get_item(pair_record, key), &size);
	return BIO_new_mem_buf(size ? pem : "", size < INT32_MAX ? (int)size : 0);
}

static X509 *certificate_of(plist_t pair_record, const char *key)
{
	BIO *pem = pem_of(pair_record, key);
	X509 *certificate = PEM_read_bio_X509(pem, NULL, NULL, no_password);
	BIO_free(pem);
	return certificate;
}

/* Each host that pairs certifies the phone's one key anew, so it is the key that is compared. */
static int is_paired_phone(X509_STORE_CTX *store, void *pair_record)
{
	X509 *paired = certificate_of(pair_record, "DeviceCertificate");
	EVP_PKEY *wanted = paired ? X509_get0_pubkey(paired) : NULL;
	EVP_PKEY *shown = X509_get0_pubkey(X509_STORE_CTX_get0_cert(store));
	bool same = wanted && shown && EVP_PKEY_eq(wanted, shown) == 1;
	X509_free(paired);
	X509_STORE_CTX_set_error(store, same ? X509_V_OK : X509_V_ERR_CERT_REJECTED);
	return same;
}

static bool use_identity(SSL *ssl, plist_t pair_record)
{
	BIO *key_pem = pem_of(pair_record, "RootPrivateKey");
	X509 *certificate = certificate_of(pair_record, "RootCertificate");
	EVP_PKEY *key = PEM_read_bio_PrivateKey(key_pem, NULL, NULL, no_password);
	bool usable = certificate && key && SSL_use_certificate(ssl, certificate) == 1 &&
	              SSL_use_PrivateKey(ssl, key) == 1;
	X509_free(certificate);
	EVP_PKEY_free(key);
	BIO_free(key_pem);
	return usable;
}

/* Pair records hold SHA-1 certificates, and the phone's own is signed by no authority. */
static SSL *new_client(plist_t pair_record, unsigned flags)
{
	SSL_CTX *context = SSL_CTX_new(TLS_client_method());
	if (context == NULL)
		return NULL;
	SSL_CTX_set_security_level(context, 0);
	SSL_CTX_set_options(context, SSL_OP_IGNORE_UNEXPECTED_EOF | SSL_OP_LEGACY_SERVER_CONNECT);
	if (flags & TLS_CHECK_PHONE) {
		/* At level 0 a suite with no certificate could be agreed on. */
		SSL_CTX_set_cipher_list(context, "DEFAULT:!aNULL:@SECLEVEL=0");
		SSL_CTX_set_verify(context, SSL_VERIFY_PEER, NULL);
		SSL_CTX_set_cert_verify_callback(context, is_paired_phone, pair_record);
	}
	if (flags & TLS_THEN_PLAIN) {
		/* TLS 1.3 would send tickets later, among the plain bytes. */
		SSL_CTX_set_max_proto_version(context, TLS1_2_VERSION);
	} else {
		SSL_CTX_set_read_ahead(context, 1);
		SSL_CTX_set_default_read_buffer_len(context, READ_AHEAD_BYTES);
	}
	SSL *ssl = SSL_new(context);
	SSL_CTX_free(context);
	return ssl;
}

bool socket_start_tls(struct socket *self, plist_t pair_record, unsigned flags, struct fault *fault)
{
	struct deadline deadline = deadline_in(ANSWER_SECONDS);
	SSL *ssl = self->ssl = new_client(pair_record, flags);
	if (ssl == NULL || !use_identity(ssl, pair_record) || SSL_set_fd(ssl, self->fd) != 1)
		return fault_set(fault, FAULT_NOT_PAIRED,
		                 "the pair record holds no usable key; run `idevicepair pair`");
	ERR_clear_error();
	for (int result; (result = SSL_connect(ssl)) <= 0;) {
		int next = await(self, result, 0, deadline, fault);
		if (next > 0)
			continue;
		if (next == 0)
			deadline_fault(deadline, fault);
		if (SSL_get_verify_result(ssl) != X509_V_ERR_CERT_REJECTED)
			return fault_within(fault, "TLS handshake");
		return fault_set(
			fault, FAULT_WRONG_PHONE,
			"refused at the TLS handshake: the certificate at that address is "
			"not the paired phone's; check the address and the pair record, or "
			"pair again");
	}
	log_detail("%s with %s", SSL_get_version(ssl), SSL_get_cipher_name(ssl));
	if (flags & TLS_THEN_PLAIN) {
		SSL_free(ssl);
		self->ssl = NULL;
	}
	return true;
}
