/* Single HTTP requests. libcurl is loaded on first use, so that the program starts without it.
 * Proxies and certificates follow the usual environment variables. */
#ifndef STOKER_HUB_HTTP_H
#define STOKER_HUB_HTTP_H

#include <stddef.h>
#include <stdint.h>

#include "engine/base/path.h"

/* Keeps connections between requests. Start from {0}. */
typedef struct Http {
    void *handle;
} Http;

typedef struct HttpRequest {
    const char *url;
    const char *token; /* "" for none */
    double patience;   /* the timeout: seconds that may pass with nothing received */
    void *context;
    void (*header)(void *context, const char *name, const char *value); /* may be NULL */
    uint64_t from; /* the first byte that is wanted */
    /*
     * Receives the body of a successful reply in pieces, starting at byte `from` even if the server
     * sends the whole file. NULL makes the request a HEAD.
     */
    bool (*body)(void *context, const void *bytes, size_t length, Error *error);
    /* JSON that makes the request a POST, or NULL. `patience` then limits the whole request. */
    const char *json;
    const char *const *json_headers; /* two more header lines for a POST */
} HttpRequest;

/* Why a request got no complete reply. */
typedef enum HttpFault {
    HTTP_OTHER_FAULT, /* no fault, or one that a retry would not fix */
    HTTP_UNREACHABLE, /* the server was not found, or refused the connection */
    HTTP_SILENT,      /* nothing arrived within the request's `patience` */
    HTTP_DROPPED,     /* the connection broke */
} HttpFault;

typedef struct HttpReply {
    long status;
    HttpFault fault;
    uint64_t received;   /* the bytes that the request's `body` took */
    double retry_after;  /* the seconds that Retry-After asks for, or -1 */
    double quota_reset;  /* the seconds until a used-up quota in RateLimit is renewed, or -1 */
    char location[8192]; /* a redirect's target, or ""; redirects are not followed */
} HttpReply;

/* True when a whole reply came, whatever its status. `reply` is filled in either way. */
bool http_request(Http *http, const HttpRequest *request, HttpReply *reply, Error *error);
void http_close(Http *http);

#endif
