/* Asks the hub about one model's files, at ENDPOINT/NAME/resolve/REVISION/FILE. */
#ifndef STOKER_HUB_HUB_CLIENT_H
#define STOKER_HUB_HUB_CLIENT_H

#include "engine/base/text.h"
#include "engine/hub/http.h"
#include "engine/hub/hub.h"
#include "engine/hub/hub_cache.h"

typedef struct HubClient {
    const char *name;
    PhaseListener listener;
    double told_at;
    Http http;
    Path endpoint; /* with no slash at its end */
    Label host;    /* for messages, without any password */
    char token[2048];
    Path token_place; /* the variable or file that the token came from */
    bool retries;     /* whether to retry a busy or failing server */
    bool was_reached; /* some reply has come, so the machine is not offline */
} HubClient;

/* `commit` and `etag` have been checked, and are safe in a path. */
typedef struct HubFile {
    const char *revision, *name;
    bool exists;
    Label commit; /* may be "" when the file does not exist */
    Label etag;
    int64_t size;
} HubFile;

/* Reads a boolean environment variable as Hugging Face's libraries do. */
bool hub_variable_is_true(const char *name);

/* Close the client even on failure. */
bool hub_client_open(HubClient *client, const char *name, PhaseListener listener, Error *error);
void hub_client_close(HubClient *client);

/* Reports progress to the listener, at most a few times a second. */
void hub_client_tell(HubClient *client, const char *format, ...) PRINTF_LIKE(2, 3);

/* Fills in the rest of `file` from its revision and name. A missing file is not an error. */
bool hub_client_describe(HubClient *client, HubFile *file, Error *error);
/* Sends the file's bytes to the `body` of `request`. */
bool hub_client_get(HubClient *client, const HubFile *file, HttpRequest request, Error *error);

#endif
