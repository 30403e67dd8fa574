#include "engine/hub/hub_client.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <strings.h>
#include <time.h>

#include "engine/base/file.h"
#include "engine/base/machine.h"
#include "engine/base/number.h"

enum { MOST_REDIRECTS = 10, ANSWER_SECONDS = 10, STALL_SECONDS = 30, PHASE_BYTES = 60 };
enum { MOST_RETRIES = 5, LONGEST_WAIT_SECONDS = 300 };
enum { OK = 200, PARTIAL = 206, UNAUTHORIZED = 401, FORBIDDEN = 403, NOT_FOUND = 404 };
enum { TIMED_OUT = 408, TOO_MANY_REQUESTS = 429, SERVER_ERRORS = 500 };

static const double SECONDS_BETWEEN_NEWS = 0.25, FIRST_WAIT_SECONDS = 0.5;

/* The "linked" headers describe a large file whose bytes a redirect leads to. */
typedef struct Headers {
    Label commit, etag, size, linked_etag, linked_size;
} Headers;

static const char *variable(const char *name, const char *otherwise)
{
    const char *value = getenv(name);
    return value && *value ? value : otherwise;
}

static double seconds_from(const char *name, double otherwise)
{
    double seconds;
    return number_parse(variable(name, ""), &seconds) && seconds > 0 ? seconds : otherwise;
}

bool hub_variable_is_true(const char *name)
{
    static const char *const truths[] = {"1", "on", "yes", "true"};
    for (size_t i = 0; i < COUNT_OF(truths); i++)
        if (strcasecmp(variable(name, ""), truths[i]) == 0)
            return true;
    return false;
}

static bool read_token(HubClient *client, Error *error)
{
    if (hub_variable_is_true("HF_HUB_DISABLE_IMPLICIT_TOKEN"))
        return true;
    const char *token = variable("HF_TOKEN", variable("HUGGING_FACE_HUB_TOKEN", NULL));
    Path usual = path_format("%s/token", hub_home().text);
    const char *path = variable("HF_TOKEN_PATH", *hub_home().text ? usual.text : "");
    Buffer text = {0};
    Error ignored;
    if (token)
        buffer_add(&text, token);
    else
        file_read_from(path, 0, sizeof client->token, &text, &ignored);
    TEXT_COPY(client->token, text.data ? text_trim(text.data) : "");
    buffer_free(&text);
    const char *name = variable("HF_TOKEN", NULL) ? "HF_TOKEN" : "HUGGING_FACE_HUB_TOKEN";
    client->token_place = path_format("%s", token ? name : path);
    /* A line break would start a header of its own. */
    for (const char *at = client->token; *at; at++)
        if (*at <= ' ' || *at > '~')
            return error_input(error, "%s does not hold a token", client->token_place.text);
    return true;
}

/* The length of "scheme://host:port". */
static size_t origin_length(const char *url)
{
    const char *host = strstr(url, "://") + 3;
    return (size_t)(host - url) + strcspn(host, "/");
}

bool hub_client_open(HubClient *client, const char *name, PhaseListener listener, Error *error)
{
    *client = (HubClient){.name = name, .listener = listener};
    char *url = client->endpoint.text;
    client->endpoint = path_format("%s", variable("HF_ENDPOINT", "https://huggingface.co"));
    for (size_t length = strlen(url); length > 0 && url[length - 1] == '/';)
        url[--length] = '\0';
    if (!text_starts_with(url, "https://") && !text_starts_with(url, "http://"))
        return error_input(error, "HF_ENDPOINT must be an https:// or http:// address");
    const char *end = url + origin_length(url), *host = end;
    while (host[-1] != '@' && host[-1] != '/')
        host--;
    client->host = text_label("%.*s", (int)(end - host), host);
    return read_token(client, error);
}

void hub_client_close(HubClient *client)
{
    http_close(&client->http);
}

void hub_client_tell(HubClient *client, const char *format, ...)
{
    double now = machine_clock();
    if (!client->listener.hear || now - client->told_at < SECONDS_BETWEEN_NEWS)
        return;
    client->told_at = now;
    char phase[PHASE_BYTES];
    va_list arguments;
    va_start(arguments, format);
    text_vformat(phase, sizeof phase, format, arguments);
    va_end(arguments);
    client->listener.hear(client->listener.context, phase);
}

/*
 * Compares the URL's text up to and including the slash, so any other spelling counts as another
 * server.
 */
static bool is_own_server(const HubClient *client, const char *url)
{
    size_t length = origin_length(client->endpoint.text);
    return strncmp(url, client->endpoint.text, length) == 0 && url[length] == '/';
}

static void keep_header(void *context, const char *name, const char *value)
{
    Headers *headers = context;
    const struct {
        const char *name;
        Label *label;
    } wanted[] = {{"X-Repo-Commit", &headers->commit},
                  {"ETag", &headers->etag},
                  {"Content-Length", &headers->size},
                  {"X-Linked-ETag", &headers->linked_etag},
                  {"X-Linked-Size", &headers->linked_size}};
    for (size_t i = 0; i < COUNT_OF(wanted); i++)
        if (strcasecmp(name, wanted[i].name) == 0)
            TEXT_COPY(wanted[i].label->text, value);
}

static bool is_worth_retrying(long status)
{
    return status == TIMED_OUT || status == TOO_MANY_REQUESTS || status >= SERVER_ERRORS;
}

/*
 * Whether a fault may be transient. A machine that has never reached the hub is most likely
 * offline, so it fails at once. A timeout is slow, so it gets only one retry, on a new connection.
 */
static bool may_pass(const HubClient *client, HttpFault fault, int retry)
{
    return fault == HTTP_DROPPED ||
           (client->was_reached && (fault == HTTP_UNREACHABLE || (fault == HTTP_SILENT && !retry)));
}

/* The seconds that the reply asks a client to wait, or -1. Every reply has a RateLimit header,
 * which matters only in a 429. */
static double asked_wait(const HttpReply *reply)
{
    return fmax(reply->retry_after, reply->status == TOO_MANY_REQUESTS ? reply->quota_reset : -1);
}

static void wait_aloud(HubClient *client, double seconds, const char *reason)
{
    if (!client->listener.hear && seconds >= 1)
        fprintf(stderr, "waiting for the hub (%s): %.0f s\n", reason, ceil(seconds));
    client->told_at = -INFINITY;
    for (double end = machine_clock() + seconds; machine_clock() < end;) {
        hub_client_tell(client, "waiting for the hub (%s): %.0f s", reason,
                        ceil(end - machine_clock()));
        nanosleep(&(struct timespec){.tv_nsec = 50000000}, NULL);
    }
}

/*
 * Retries after a transient fault: when the server says to, or else with exponential backoff. A
 * download that broke after some bytes is left to the caller, which asks for the rest.
 */
static bool request_patiently(HubClient *client, const HttpRequest *request, HttpReply *reply,
                              Error *error)
{
    for (int retry = 0;; retry++) {
        bool answered = http_request(&client->http, request, reply, error);
        client->was_reached |= reply->status != 0;
        if (!client->retries || retry == MOST_RETRIES || reply->received ||
            !(answered ? is_worth_retrying(reply->status) : may_pass(client, reply->fault, retry)))
            return answered;
        double asked = asked_wait(reply);
        if (asked > LONGEST_WAIT_SECONDS)
            return error_failed(
                error, "the server answered HTTP %ld, and asks for a wait of %s; try then%s",
                reply->status, number_duration(asked).text,
                *client->token ? "" : ", or set HF_TOKEN");
        /* RateLimit's seconds are rounded, so the usual pause is added to them. */
        double pause = fmin(FIRST_WAIT_SECONDS * (1 << retry), request->patience);
        wait_aloud(
            client, asked >= 0 && asked == reply->retry_after ? asked : fmax(asked, 0) + pause,
            !answered                            ? "connection lost"
            : reply->status == TOO_MANY_REQUESTS ? "too many requests"
                                                 : text_label("HTTP %ld", reply->status).text);
    }
}

/*
 * Follows redirects here, not in libcurl, to decide for each one whether to send the token. With
 * `headers`, it stops as soon as they describe the file.
 */
static bool follow(HubClient *client, const HubFile *file, HttpRequest request, Headers *headers,
                   long *status, Error *error)
{
    HttpReply reply;
    char url[sizeof reply.location];
    text_format(url, sizeof url, "%s/%s/resolve/%s/%s", client->endpoint.text, client->name,
                file->revision, file->name);
    request.url = url;
    for (int i = 0; i < MOST_REDIRECTS; i++) {
        request.token = is_own_server(client, url) ? client->token : "";
        if (!request_patiently(client, &request, &reply, error))
            return false;
        bool is_described = headers && *headers->linked_etag.text && *headers->linked_size.text;
        *status = *reply.location && is_described ? OK : reply.status;
        if (!*reply.location || is_described)
            return true;
        if (text_starts_with(url, "https:") && !text_starts_with(reply.location, "https:"))
            return error_failed(error, "it redirects to an address that is not https");
        if (headers)
            headers->etag = headers->size = (Label){""};
        TEXT_COPY(url, reply.location);
    }
    return error_failed(error, "it redirects too many times");
}

static bool check_status(const HubClient *client, long status, Error *error)
{
    const char *remedy =
        *client->token ? "check that your token (HF_TOKEN) is valid and may read it"
        : hub_variable_is_true("HF_HUB_DISABLE_IMPLICIT_TOKEN")
            ? "unset HF_HUB_DISABLE_IMPLICIT_TOKEN, which stops your token from being sent"
            : "set HF_TOKEN to a token that may read it";
    switch (status) {
    case OK:
    case PARTIAL:
        return true;
    case UNAUTHORIZED:
        if (*client->token)
            return error_input(error,
                               "the token in %s has expired or is not valid (HTTP 401); renew it, "
                               "or for a public model set HF_HUB_DISABLE_IMPLICIT_TOKEN=1",
                               client->token_place.text);
        return error_input(error,
                           "no public model has that name (HTTP 401); check the spelling, or if it "
                           "is private or gated, %s",
                           remedy);
    case FORBIDDEN:
        return error_input(error,
                           "access is refused (HTTP 403); if the model is gated, accept its terms "
                           "on its page, and %s",
                           remedy);
    case TOO_MANY_REQUESTS:
        return error_failed(error, "too many requests (HTTP 429); try later, or set HF_TOKEN");
    default:
        return error_failed(error, "the server answered HTTP %ld; try later", status);
    }
}

static bool cannot_fetch(const HubClient *client, const HubFile *file, Error *error)
{
    return error_within(error, "cannot fetch %s of %s from %s", file->name, client->name,
                        client->host.text);
}

/* From W/"abc" or "abc" to abc. */
static Label bare_etag(const char *etag)
{
    etag += text_starts_with(etag, "W/") ? 2 : 0;
    etag += *etag == '"';
    return text_label("%.*s", (int)strcspn(etag, "\""), etag);
}

static bool read_headers(const Headers *headers, HubFile *file, Error *error)
{
    const Label *etag = *headers->linked_etag.text ? &headers->linked_etag : &headers->etag;
    const Label *size = *headers->linked_size.text ? &headers->linked_size : &headers->size;
    file->etag = bare_etag(etag->text);
    /* With a dot, one blob's name could equal that of another blob's partial download. */
    if (*file->commit.text && hub_is_plain(file->etag.text) && !strchr(file->etag.text, '.') &&
        number_parse_integer(size->text, &file->size) && file->size >= 0)
        return true;
    return error_failed(error, "the answer lacks a valid commit, etag or size; check HF_ENDPOINT "
                               "and any proxy");
}

bool hub_client_describe(HubClient *client, HubFile *file, Error *error)
{
    Headers headers = {0};
    HttpRequest request = {.patience = seconds_from("HF_HUB_ETAG_TIMEOUT", ANSWER_SECONDS),
                           .context = &headers,
                           .header = keep_header};
    long status;
    if (!follow(client, file, request, &headers, &status, error))
        return cannot_fetch(client, file, error);
    file->commit = hub_is_commit(headers.commit.text) ? headers.commit : (Label){""};
    file->exists = status != NOT_FOUND;
    return !file->exists ||
           (check_status(client, status, error) && read_headers(&headers, file, error)) ||
           cannot_fetch(client, file, error);
}

bool hub_client_get(HubClient *client, const HubFile *file, HttpRequest request, Error *error)
{
    long status;
    request.patience = seconds_from("HF_HUB_DOWNLOAD_TIMEOUT", STALL_SECONDS);
    return (follow(client, file, request, NULL, &status, error) &&
            check_status(client, status, error)) ||
           cannot_fetch(client, file, error);
}
