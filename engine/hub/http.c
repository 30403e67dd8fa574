#include "engine/hub/http.h"

#ifdef HAVE_CURL_CURL_H

#define CURL_DISABLE_TYPECHECK
#include <curl/curl.h>
#include <dlfcn.h>
#include <inttypes.h>
#include <math.h>
#include <pthread.h>
#include <stdlib.h>
#include <strings.h>

#include "engine/base/machine.h"
#include "engine/base/memory.h"
#include "engine/base/number.h"

enum { STATUS_OK = 200, STATUS_PARTIAL = 206, MOST_IGNORED = 1 << 20 };

static struct {
    bool ready;
    __typeof__(curl_global_init) *global_init;
    __typeof__(curl_easy_init) *easy_init;
    __typeof__(curl_easy_reset) *easy_reset;
    __typeof__(curl_easy_setopt) *easy_setopt;
    __typeof__(curl_easy_perform) *easy_perform;
    __typeof__(curl_easy_getinfo) *easy_getinfo;
    __typeof__(curl_easy_strerror) *easy_strerror;
    __typeof__(curl_easy_cleanup) *easy_cleanup;
    __typeof__(curl_getdate) *getdate;
} curl;

typedef struct Transfer {
    CURL *handle;
    const HttpRequest *request;
    HttpReply *reply;
    Error *error;
    double heard_at;
    size_t ignored;
    uint64_t passed; /* bytes skipped before `from`, if the server sends the whole file */
    bool refused;    /* the request's `body` has failed, and set the error */
    char problem[CURL_ERROR_SIZE];
} Transfer;

#define BIND(name) (*(void **)&curl.name = dlsym(library, "curl_" #name))

static void load(void)
{
    void *library = dlopen("libcurl.so.4", RTLD_NOW | RTLD_LOCAL);
    if (!library)
        library = dlopen("libcurl-gnutls.so.4", RTLD_NOW | RTLD_LOCAL);
    curl.ready = library && BIND(global_init) && BIND(easy_init) && BIND(easy_reset) &&
                 BIND(easy_setopt) && BIND(easy_perform) && BIND(easy_getinfo) &&
                 BIND(easy_strerror) && BIND(easy_cleanup) && BIND(getdate) &&
                 curl.global_init(CURL_GLOBAL_DEFAULT) == CURLE_OK;
}

/* Retry-After is a number of seconds or a date. Returns -1 for anything else. */
static double read_retry_after(const char *value)
{
    double seconds;
    if (number_parse(value, &seconds))
        return seconds;
    time_t date = curl.getdate(value, NULL);
    return date < 0 ? -1 : fmax((double)date - machine_time(), 0);
}

/* RateLimit lists quotas, such as `"resolvers";r=0;t=55`: r requests remain for the next t seconds.
 * Returns the longest t of those with none remaining, or -1. */
static double read_quota_reset(char *value)
{
    double longest = -1;
    for (char *quota; (quota = strsep(&value, ","));) {
        double remaining = -1, reset = -1, number;
        for (char *parameter; (parameter = strsep(&quota, ";"));) {
            const char *key = text_trim(strsep(&parameter, "="));
            if (!parameter || !number_parse(text_trim(parameter), &number))
                continue;
            remaining = text_equal(key, "r") ? number : remaining;
            reset = text_equal(key, "t") ? number : reset;
        }
        if (remaining == 0)
            longest = fmax(longest, reset);
    }
    return longest;
}

static size_t on_header(char *bytes, size_t size, size_t count, void *context)
{
    Transfer *transfer = context;
    char line[512];
    text_format(line, sizeof line, "%.*s", (int)MIN(size * count, sizeof line), bytes);
    char *colon = strchr(line, ':');
    if (colon) {
        *colon = '\0';
        char *value = text_trim(colon + 1);
        HttpReply *reply = transfer->reply;
        if (transfer->request->header)
            transfer->request->header(transfer->request->context, line, value);
        if (strcasecmp(line, "Retry-After") == 0)
            reply->retry_after = read_retry_after(value);
        else if (strcasecmp(line, "RateLimit") == 0)
            reply->quota_reset = fmax(reply->quota_reset, read_quota_reset(value));
    }
    transfer->heard_at = machine_clock();
    return size * count;
}

static size_t on_body(char *bytes, size_t size, size_t count, void *context)
{
    Transfer *transfer = context;
    const HttpRequest *request = transfer->request;
    size_t length = size * count;
    long status = 0;
    curl.easy_getinfo(transfer->handle, CURLINFO_RESPONSE_CODE, &status);
    size_t known = status == STATUS_OK ? MIN(length, request->from - transfer->passed) : 0;
    transfer->passed += known;
    if ((status == STATUS_OK || status == STATUS_PARTIAL) && request->body) {
        transfer->refused =
            !request->body(request->context, bytes + known, length - known, transfer->error);
        transfer->reply->received += length - known;
    } else {
        transfer->ignored += length;
    }
    transfer->heard_at = machine_clock();
    return transfer->refused || transfer->ignored > MOST_IGNORED ? 0 : length;
}

/* Called about once a second even when nothing arrives. */
static int on_progress(void *context, curl_off_t to_get, curl_off_t got, curl_off_t to_send,
                       curl_off_t sent)
{
    (void)to_get, (void)got, (void)to_send, (void)sent;
    const Transfer *transfer = context;
    return machine_clock() - transfer->heard_at > transfer->request->patience;
}

/* The curl program reads these variables, but the library does not. */
static void set_certificates(CURL *handle)
{
    static const char *const names[] = {"SSL_CERT_FILE", "CURL_CA_BUNDLE", "REQUESTS_CA_BUNDLE"};
    const char *path = getenv("SSL_CERT_DIR");
    if (path && *path)
        curl.easy_setopt(handle, CURLOPT_CAPATH, path);
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if ((path = getenv(names[i])) && *path)
            curl.easy_setopt(handle, path_is_folder(path) ? CURLOPT_CAPATH : CURLOPT_CAINFO, path);
}

static CURLcode perform(Transfer *transfer)
{
    CURL *handle = transfer->handle;
    const HttpRequest *request = transfer->request;
    Path authorization = path_format("Authorization: Bearer %s", request->token);
    struct curl_slist secret = {authorization.text, NULL};
    /* Sizes and checksums refer to the file as stored, so ask for no compression. */
    struct curl_slist headers = {"Accept-Encoding: identity", *request->token ? &secret : NULL};
    curl.easy_setopt(handle, CURLOPT_HTTPHEADER, &headers);
    curl.easy_setopt(handle, CURLOPT_USERAGENT, "stoker/" PACKAGE_VERSION);
    curl.easy_setopt(handle, CURLOPT_NOBODY, (long)!request->body);
    curl.easy_setopt(handle, CURLOPT_NOSIGNAL, 1L);
    curl.easy_setopt(handle, CURLOPT_SUPPRESS_CONNECT_HEADERS, 1L);
    curl.easy_setopt(handle, CURLOPT_ERRORBUFFER, transfer->problem);
    curl.easy_setopt(handle, CURLOPT_HEADERFUNCTION, on_header);
    curl.easy_setopt(handle, CURLOPT_HEADERDATA, transfer);
    curl.easy_setopt(handle, CURLOPT_WRITEFUNCTION, on_body);
    curl.easy_setopt(handle, CURLOPT_WRITEDATA, transfer);
    curl.easy_setopt(handle, CURLOPT_XFERINFOFUNCTION, on_progress);
    curl.easy_setopt(handle, CURLOPT_XFERINFODATA, transfer);
    curl.easy_setopt(handle, CURLOPT_NOPROGRESS, 0L);
    struct curl_slist posted[] = {
        {"Content-Type: application/json", &posted[1]}, {NULL, &posted[2]}, {NULL, NULL}};
    if (request->json) {
        posted[1].data = (char *)request->json_headers[0];
        posted[2].data = (char *)request->json_headers[1];
        curl.easy_setopt(handle, CURLOPT_HTTPHEADER, posted);
        curl.easy_setopt(handle, CURLOPT_NOBODY, 0L);
        curl.easy_setopt(handle, CURLOPT_POSTFIELDS, request->json);
        curl.easy_setopt(handle, CURLOPT_TIMEOUT_MS, (long)(1000 * request->patience));
    }
    if (request->from)
        curl.easy_setopt(handle, CURLOPT_RANGE, text_label("%" PRIu64 "-", request->from).text);
    set_certificates(handle);
    CURLcode code = curl.easy_setopt(handle, CURLOPT_URL, request->url);
    return code == CURLE_OK ? curl.easy_perform(handle) : code;
}

static HttpFault fault_of(CURLcode code)
{
    static const struct {
        CURLcode code;
        HttpFault fault;
    } faults[] = {
        {CURLE_COULDNT_RESOLVE_PROXY, HTTP_UNREACHABLE},
        {CURLE_COULDNT_RESOLVE_HOST, HTTP_UNREACHABLE},
        {CURLE_COULDNT_CONNECT, HTTP_UNREACHABLE},
        {CURLE_OPERATION_TIMEDOUT, HTTP_UNREACHABLE},
        {CURLE_ABORTED_BY_CALLBACK, HTTP_SILENT},
        {CURLE_SSL_CONNECT_ERROR, HTTP_DROPPED},
        {CURLE_SEND_ERROR, HTTP_DROPPED},
        {CURLE_RECV_ERROR, HTTP_DROPPED},
        {CURLE_GOT_NOTHING, HTTP_DROPPED},
        {CURLE_PARTIAL_FILE, HTTP_DROPPED},
        {CURLE_HTTP2, HTTP_DROPPED},
        {CURLE_HTTP2_STREAM, HTTP_DROPPED},
    };
    for (size_t i = 0; i < COUNT_OF(faults); i++)
        if (faults[i].code == code)
            return faults[i].fault;
    return HTTP_OTHER_FAULT;
}

static bool explain(const Transfer *transfer, CURLcode code, Error *error)
{
    if (transfer->refused)
        return false;
    if (code == CURLE_ABORTED_BY_CALLBACK)
        return error_failed(error, "nothing came for %g s", transfer->request->patience);
    return error_failed(error, "%s%s",
                        *transfer->problem ? transfer->problem : curl.easy_strerror(code),
                        code == CURLE_PEER_FAILED_VERIFICATION
                            ? " (SSL_CERT_FILE can name the certificates to trust)"
                            : "");
}

bool http_request(Http *http, const HttpRequest *request, HttpReply *reply, Error *error)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    *reply = (HttpReply){.retry_after = -1, .quota_reset = -1};
    if (!text_starts_with(request->url, "https://") && !text_starts_with(request->url, "http://"))
        return error_input(error, "only http and https addresses are followed");
    if (pthread_once(&once, load) != 0 || !curl.ready)
        return error_failed(error, "downloads and --notify need libcurl (Debian: libcurl4)");
    if (!http->handle && !(http->handle = curl.easy_init()))
        return error_memory(error);
    Transfer transfer = {http->handle, request, reply, error, .heard_at = machine_clock()};
    CURLcode code = perform(&transfer);
    const char *location = NULL;
    curl.easy_getinfo(http->handle, CURLINFO_RESPONSE_CODE, &reply->status);
    curl.easy_getinfo(http->handle, CURLINFO_REDIRECT_URL, &location);
    reply->fault = fault_of(code);
    TEXT_COPY(reply->location, location ? location : "");
    /* The handle must not keep pointers into this frame. */
    curl.easy_reset(http->handle);
    return code == CURLE_OK || explain(&transfer, code, error);
}

void http_close(Http *http)
{
    if (http->handle)
        curl.easy_cleanup(http->handle);
    http->handle = NULL;
}

#else

bool http_request(Http *http, const HttpRequest *request, HttpReply *reply, Error *error)
{
    (void)http, (void)request;
    *reply = (HttpReply){.retry_after = -1, .quota_reset = -1};
    return error_failed(error, "this Stoker was built without libcurl (Debian: "
                               "libcurl4-openssl-dev), which downloads need");
}

void http_close(Http *http)
{
    (void)http;
}

#endif
