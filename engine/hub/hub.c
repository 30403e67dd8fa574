/*
 * Asks which commit "main" is, then takes every file from that commit, so that a snapshot never
 * mixes two. refs/main is updated last, so an interrupted fetch leaves the old snapshot in use.
 */
#include "engine/hub/hub.h"

#include "engine/formats/shards.h"
#include "engine/formats/weight_formats.h"
#include "engine/hub/hub_download.h"

static const char CONFIG[] = "config.json";
/* The vocabularies come last, so that having one of them implies having the files before it. */
static const char *const TOKENIZER_FILES[] = {"tokenizer_config.json",
                                              "special_tokens_map.json",
                                              "added_tokens.json",
                                              "chat_template.jinja",
                                              "additional_chat_templates/tool_use.jinja",
                                              "generation_config.json",
                                              "tokenizer.json",
                                              "vocab.txt"};

typedef struct Fetch {
    HubCache cache;
    HubClient client;
    Label commit;
} Fetch;

bool hub_is_name(const char *text)
{
    /* The cache spells the slash as "--". */
    if (strstr(text, "--"))
        return false;
    const char *slash = strchr(text, '/');
    if (!slash)
        return hub_is_plain(text);
    return hub_is_plain(path_format("%.*s", (int)(slash - text), text).text) &&
           hub_is_plain(slash + 1);
}

/* The variable that forbids downloads, or NULL. */
static const char *offline_by(void)
{
    return hub_variable_is_true("HF_HUB_OFFLINE")         ? "HF_HUB_OFFLINE"
           : hub_variable_is_true("TRANSFORMERS_OFFLINE") ? "TRANSFORMERS_OFFLINE"
                                                          : NULL;
}

static Path in_snapshot(const HubCache *cache, const char *commit, const char *file)
{
    return path_join(hub_cache_snapshot(cache, commit).text, file);
}

static bool has(const HubCache *cache, const char *commit, const char *file)
{
    return path_exists(in_snapshot(cache, commit, file).text);
}

static bool is_known_absent(const HubCache *cache, const char *commit, const char *file)
{
    return path_exists(hub_cache_absence(cache, commit, file).text);
}

/* Whether the cache has all of the weights that weight_file_open would choose. */
static bool has_weights(const HubCache *cache, const char *commit)
{
    const char *const *name = WEIGHTS_USUAL_NAMES;
    while (*name && !has(cache, commit, *name))
        name++;
    if (!*name || !shards_is_index(*name))
        return *name != NULL;
    Shards shards = {0};
    bool whole = shards_read(&shards, in_snapshot(cache, commit, *name).text, &(Error){0});
    for (size_t i = 0; whole && i < shards.files.count; i++)
        whole = has(cache, commit, shards.files.words[i]);
    shards_free(&shards);
    return whole;
}

/* Python fetches only the tokenizer files that it needs, so either vocabulary will do. */
static bool is_complete(const HubCache *cache, const char *commit, bool with_weights)
{
    return *commit && has(cache, commit, CONFIG) &&
           (has(cache, commit, "vocab.txt") || has(cache, commit, "tokenizer.json") ||
            (is_known_absent(cache, commit, "vocab.txt") &&
             is_known_absent(cache, commit, "tokenizer.json"))) &&
           (!with_weights || has_weights(cache, commit));
}

static bool store(Fetch *fetch, const HubFile *file, Error *error)
{
    const char *commit = fetch->commit.text;
    return has(&fetch->cache, commit, file->name) ||
           (hub_download(&fetch->client, &fetch->cache, file, error) &&
            hub_cache_link(&fetch->cache, commit, file->name, file->etag.text, error));
}

/* Afterwards the snapshot has the file, if the commit contains it. */
static bool fetch_file(Fetch *fetch, const char *name, Error *error)
{
    HubFile file = {.revision = fetch->commit.text, .name = name};
    if (has(&fetch->cache, file.revision, name) ||
        is_known_absent(&fetch->cache, file.revision, name))
        return true;
    if (!hub_client_describe(&fetch->client, &file, error))
        return false;
    if (file.exists)
        return store(fetch, &file, error);
    /*
     * The .no_exist mark is permanent, so write it only after a 404 that names the commit. It only
     * saves a request, so failures are ignored.
     */
    Path mark = hub_cache_absence(&fetch->cache, file.revision, name);
    Error ignored;
    if (text_equal(file.commit.text, file.revision) &&
        folder_make(path_folder(mark.text).text, &ignored))
        file_append(mark.text, "", &ignored);
    return true;
}

static bool fetch_shards(Fetch *fetch, const char *index, Error *error)
{
    const char *commit = fetch->commit.text;
    Shards shards = {0};
    bool ok = shards_read(&shards, in_snapshot(&fetch->cache, commit, index).text, error);
    for (size_t i = 0; ok && i < shards.files.count; i++) {
        const char *name = shards.files.words[i];
        ok = (!hub_is_plain(name) || fetch_file(fetch, name, error)) &&
             (has(&fetch->cache, commit, name) ||
              error_input(error, "%s of %s lists the shard %s, which cannot be fetched", index,
                          fetch->client.name, name));
    }
    shards_free(&shards);
    return ok;
}

static bool fetch_weights(Fetch *fetch, Error *error)
{
    if (has_weights(&fetch->cache, fetch->commit.text))
        return true;
    for (const char *const *name = WEIGHTS_USUAL_NAMES; *name; name++) {
        if (!fetch_file(fetch, *name, error))
            return false;
        if (has(&fetch->cache, fetch->commit.text, *name))
            return !shards_is_index(*name) || fetch_shards(fetch, *name, error);
    }
    return error_input(error,
                       "%s on %s has neither model.safetensors nor pytorch_model.bin; choose a "
                       "model that has one",
                       fetch->client.name, fetch->client.host.text);
}

static bool fetch_snapshot(Fetch *fetch, HubFile *config, bool with_weights, Error *error)
{
    fetch->commit = config->commit;
    const char *commit = config->revision = fetch->commit.text;
    bool ok = store(fetch, config, error);
    for (size_t i = 0; ok && i < COUNT_OF(TOKENIZER_FILES); i++)
        ok = fetch_file(fetch, TOKENIZER_FILES[i], error);
    if (!ok || (with_weights && !fetch_weights(fetch, error)))
        return false;
    /* A snapshot without weights does not displace one that could serve offline. */
    Label old = hub_cache_commit(&fetch->cache);
    return text_equal(old.text, commit) ||
           (is_complete(&fetch->cache, old.text, true) && !has_weights(&fetch->cache, commit)) ||
           hub_cache_set_commit(&fetch->cache, commit, error);
}

static bool ask_for_config(HubClient *client, HubFile *config, Error *error)
{
    hub_client_tell(client, "looking up %s", client->name);
    if (!hub_client_describe(client, config, error))
        return false;
    return config->exists ||
           error_input(error,
                       "%s has no model %s with a config.json (HTTP 404); check the spelling, "
                       "or give a folder",
                       client->host.text, client->name);
}

static bool use_cached(Fetch *fetch, bool with_weights)
{
    fetch->commit = hub_cache_commit(&fetch->cache);
    return is_complete(&fetch->cache, fetch->commit.text, with_weights);
}

static bool resolve(Fetch *fetch, const char *name, bool with_weights, PhaseListener listener,
                    Error *error)
{
    bool cached = use_cached(fetch, with_weights);
    if (offline_by())
        return cached || error_input(error, "%s is not complete in %s; unset %s to fetch it", name,
                                     path_folder(fetch->cache.folder.text).text, offline_by());
    if (!hub_client_open(&fetch->client, name, listener, error))
        return false;
    HubFile config = {.revision = "main", .name = CONFIG};
    Error problem;
    /* With a cached copy, a busy hub is not worth waiting for. */
    fetch->client.retries = !cached;
    bool answered = ask_for_config(&fetch->client, &config, &problem);
    fetch->client.retries = true;
    if (answered)
        return fetch_snapshot(fetch, &config, with_weights, error);
    if (!cached)
        *error = problem;
    return cached;
}

bool hub_fetch(const char *name, bool with_weights, PhaseListener listener, Path *folder,
               Error *error)
{
    if (!hub_is_name(name))
        return error_input(error, "\"%s\" is not a model's name, such as owner/name",
                           text_excerpt(name).text);
    Fetch fetch = {0};
    bool ok = hub_cache_locate(&fetch.cache, name, error) &&
              resolve(&fetch, name, with_weights, listener, error);
    if (ok)
        *folder = hub_cache_snapshot(&fetch.cache, fetch.commit.text);
    hub_client_close(&fetch.client);
    return ok;
}

bool hub_fetch_commit(const char *name, const char *commit, PhaseListener listener, Path *folder,
                      Error *error)
{
    Fetch fetch = {.commit = text_label("%s", commit)};
    bool ok = (hub_is_name(name) && hub_is_plain(commit)) ||
              error_input(error, "the revision of %s is damaged", text_excerpt(name).text);
    ok = ok && hub_cache_locate(&fetch.cache, name, error);
    if (ok && !has_weights(&fetch.cache, commit))
        ok =
            offline_by()
                ? error_input(error, "revision %s of %s is not in %s; unset %s to fetch it", commit,
                              name, path_folder(fetch.cache.folder.text).text, offline_by())
                : hub_client_open(&fetch.client, name, listener, error) &&
                      fetch_weights(&fetch, error);
    if (ok)
        *folder = hub_cache_snapshot(&fetch.cache, commit);
    hub_client_close(&fetch.client);
    return ok;
}
