#include "kdt-tap/link/tls.h"

#include <errno.h>
#include <openssl/err.h>
#include <openssl/pem.h>
#include <openssl/ssl.h>
#include <poll.h>
#include <string.h>

#include "common/base/alloc.h"
#include "kdt-tap/base/log.h"
#include "kdt-tap/link/message.h"
#include "kdt-tap/link/stream.h"

enum {
	READ_AHEAD_BYTES = 128 * 1024
};

struct tls {
	struct stream stream;
	struct stream *socket;
	SSL *ssl;
};

void tls_prepare(void)
{
	/* An abandoned blocking call may still be inside OpenSSL when the program exits. */
	OPENSSL_init_ssl(OPENSSL_INIT_NO_ATEXIT, NULL);
}

/* After a call that did not succeed: 1 to call again, 0 if the deadline is over, -1 for a fault. */
static int await(SSL *ssl, int result, struct deadline deadline, struct fault *fault)
{
	int system_error = errno, error = SSL_get_error(ssl, result);
	if (error == SSL_ERROR_WANT_READ || error == SSL_ERROR_WANT_WRITE)
		return deadline_wait(deadline, SSL_get_fd(ssl),
		                     error == SSL_ERROR_WANT_READ ? POLLIN : POLLOUT);
	const char *reason = ERR_reason_error_string(ERR_peek_last_error());
	if (error == SSL_ERROR_SSL)
		fault_set(fault, FAULT_PROTOCOL,
		          "TLS failed: %s; replug the phone, or pair it again",
		          reason ? reason : "no reason given");
	else
		stream_lost(error == SSL_ERROR_SYSCALL && system_error ? strerror(system_error)
		                                                       : NULL,
		            fault);
	ERR_clear_error();
	return -1;
}

static ssize_t tls_read(struct stream *stream, void *to, size_t capacity, struct deadline deadline,
                        struct fault *fault)
{
	SSL *ssl = ((struct tls *)stream)->ssl;
	for (;;) {
		size_t size = 0;
		errno = 0;
		int result = SSL_read_ex(ssl, to, capacity, &size);
		if (result > 0)
			return (ssize_t)size;
		int next = await(ssl, result, deadline, fault);
		if (next <= 0)
			return next;
	}
}

static bool again(SSL *ssl, int result, struct deadline deadline, struct fault *fault)
{
	int next = await(ssl, result, deadline, fault);
	return next ? next > 0 : deadline_fault(deadline, fault);
}

static bool tls_write(struct stream *stream, const void *bytes, size_t size,
                      struct deadline deadline, struct fault *fault)
{
	SSL *ssl = ((struct tls *)stream)->ssl;
	size_t written;
	for (int result; (result = SSL_write_ex(ssl, bytes, size, &written)) <= 0;)
		if (!again(ssl, result, deadline, fault))
			return false;
	return true;
}

static void tls_close(struct stream *stream)
{
	struct tls *tls = (struct tls *)stream;
	SSL_free(tls->ssl);
	stream_close(tls->socket);
	free(tls);
}

static char no_password[] = "";

static BIO *pem_of(plist_t pair_record, const char *key)
{
	struct byte_range pem = message_data(pair_record, key);
	return BIO_new_mem_buf(pem.data ? pem.data : "", pem.size < INT32_MAX ? (int)pem.size : 0);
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
		/* TLS 1.3 sends tickets after the handshake, which would land among the plain
		 * bytes. */
		SSL_CTX_set_max_proto_version(context, TLS1_2_VERSION);
	} else {
		SSL_CTX_set_read_ahead(context, 1);
		SSL_CTX_set_default_read_buffer_len(context, READ_AHEAD_BYTES);
	}
	SSL *ssl = SSL_new(context);
	SSL_CTX_free(context);
	return ssl;
}

static bool explain_handshake(SSL *ssl, struct fault *fault)
{
	if (SSL_get_verify_result(ssl) != X509_V_ERR_CERT_REJECTED)
		return fault_within(fault, "TLS handshake");
	return fault_set(fault, FAULT_WRONG_PHONE,
	                 "refused at the TLS handshake: the certificate at that address is not the "
	                 "paired phone's; check the address and the pair record, or pair again");
}

static bool shake_hands(SSL *ssl, int fd, plist_t pair_record, struct fault *fault)
{
	struct deadline deadline = deadline_in(ANSWER_SECONDS);
	if (ssl == NULL || !use_identity(ssl, pair_record) || SSL_set_fd(ssl, fd) != 1)
		return fault_set(fault, FAULT_NOT_PAIRED,
		                 "the pair record holds no usable key; run `idevicepair pair`");
	ERR_clear_error();
	for (int result; (result = SSL_connect(ssl)) <= 0;)
		if (!again(ssl, result, deadline, fault))
			return explain_handshake(ssl, fault);
	log_detail("%s with %s", SSL_get_version(ssl), SSL_get_cipher_name(ssl));
	return true;
}

struct stream *tls_stream(int fd, plist_t pair_record, unsigned flags, struct fault *fault)
{
	struct tls *tls = xmalloc(sizeof *tls);
	*tls = (struct tls){ { tls_read, tls_write, tls_close },
		             socket_stream(fd),
		             new_client(pair_record, flags) };
	struct stream *plain = NULL;
	if (shake_hands(tls->ssl, fd, pair_record, fault)) {
		if (!(flags & TLS_THEN_PLAIN))
			return &tls->stream;
		plain = tls->socket;
		tls->socket = NULL;
	}
	tls_close(&tls->stream);
	return plain;
}
