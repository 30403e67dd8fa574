#include "engine/hub/hub_download.h"

#include <errno.h>
#include <nettle/base16.h>
#include <nettle/sha2.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <time.h>

#include "engine/base/file.h"
#include "engine/base/number.h"

enum { SHA256_DIGITS = BASE16_ENCODE_LENGTH(SHA256_DIGEST_SIZE) };

typedef struct Download {
    HubClient *client;
    const HubFile *file;
    File output;
    struct sha256_ctx hash;
    bool spoilt; /* the bytes so far are bad, and cannot be resumed from */
} Download;

static bool is_whole(const char *blob, const HubFile *file)
{
    struct stat about;
    return stat(blob, &about) == 0 && about.st_size == file->size;
}

static bool receive(void *context, const void *bytes, size_t length, Error *error)
{
    Download *download = context;
    uint64_t size = (uint64_t)download->file->size, reached = download->output.size + length;
    if ((download->spoilt = reached > size))
        return error_failed(error, "it is longer than the server said");
    hub_client_tell(download->client, "downloading %.30s %d%% of %s", download->file->name,
                    (int)(100.0 * (double)reached / (double)MAX(size, 1)),
                    number_bytes((double)size).text);
    if (!file_write(&download->output, bytes, length, error))
        return false;
    sha256_update(&download->hash, length, bytes);
    return true;
}

static Label hash_text(struct sha256_ctx *hash)
{
    uint8_t digest[SHA256_DIGEST_SIZE];
    Label text = {""};
    sha256_digest(hash, sizeof digest, digest);
    base16_encode_update(text.text, sizeof digest, digest);
    return text;
}

/* A small file's etag is a Git hash instead, and only its size is checked. */
static bool has_hash(const HubFile *file)
{
    const char *etag = file->etag.text;
    return strspn(etag, "0123456789abcdef") == SHA256_DIGITS && !etag[SHA256_DIGITS];
}

static bool check(Download *download, Error *error)
{
    const HubFile *file = download->file;
    bool whole = download->output.size == (uint64_t)file->size;
    download->spoilt =
        whole && has_hash(file) && !text_equal(hash_text(&download->hash).text, file->etag.text);
    return (whole && !download->spoilt) ||
           error_failed(error, "the download of %s of %s %s; try again", file->name,
                        download->client->name, whole ? "fails its SHA-256 check" : "is cut short");
}

/* Opens the partial file, and hashes what an earlier download left in it. */
static bool open_partial(Download *download, const char *partial, Error *error)
{
    Mapping earlier = {0};
    sha256_init(&download->hash);
    if (!file_open(&download->output, partial, error) ||
        (download->output.size && !file_map(partial, &earlier, error)))
        return false;
    if (earlier.size)
        sha256_update(&download->hash, earlier.size, earlier.bytes);
    file_unmap(&earlier);
    return true;
}

/* Keeps requesting the rest of the file for as long as each request brings more bytes. */
static bool complete(Download *download, Error *error)
{
    const uint64_t *have = &download->output.size, size = (uint64_t)download->file->size;
    if ((download->spoilt = *have > size))
        return false;
    while (*have < size) {
        HttpRequest request = {.context = download, .from = *have, .body = receive};
        bool ended = hub_client_get(download->client, download->file, request, error);
        if (download->spoilt || (*have == request.from && !ended))
            return false;
        if (*have == request.from)
            break;
    }
    return check(download, error);
}

/*
 * With `lasting`, the partial file is kept for a later attempt, provided that a hash can verify the
 * finished file.
 */
static bool transfer(HubClient *client, const HubFile *file, const char *partial, bool lasting,
                     const char *blob, Error *error)
{
    Path folder = path_folder(blob);
    lasting &= has_hash(file);
    if (!folder_make(folder.text, error) || (!lasting && !file_remove(partial, error)))
        return false;
    bool ok, again;
    do {
        Download download = {.client = client, .file = file};
        ok = open_partial(&download, partial, error);
        uint64_t inherited = download.output.size;
        if (ok && folder_room(folder.text) < (double)file->size - (double)inherited)
            ok = error_failed(error, "%s has no room for the %s of %s; free some, or set HF_HOME",
                              folder.text, number_bytes((double)file->size).text, file->name);
        ok = ok && complete(&download, error) && file_sync(&download.output, error) &&
             file_rename(partial, blob, error);
        bool useless = !ok && (!lasting || download.spoilt || !download.output.size);
        file_close(&download.output);
        again = useless && file_remove(partial, &(Error){0}) && download.spoilt && inherited;
    } while (again);
    return ok;
}

/* False where the file system has no locks. */
static bool await_lock(HubClient *client, const File *lock, const HubFile *file)
{
    while (flock(lock->descriptor, LOCK_EX | LOCK_NB) != 0) {
        if (errno != EWOULDBLOCK && errno != EINTR)
            return false;
        hub_client_tell(client, "waiting for another download of %s", file->name);
        nanosleep(&(struct timespec){.tv_nsec = 50000000}, NULL);
    }
    return true;
}

bool hub_download(HubClient *client, const HubCache *cache, const HubFile *file, Error *error)
{
    Path blob = hub_cache_blob(cache, file->etag.text);
    if (is_whole(blob.text, file))
        return true;
    File lock = {0};
    Path lock_path = path_format("%s/%s.lock", cache->locks.text, file->etag.text);
    Error ignored;
    bool locked = folder_make(cache->locks.text, &ignored) &&
                  file_open(&lock, lock_path.text, &ignored) && await_lock(client, &lock, file);
    /* Under the lock the name is fixed, so that a killed download can be resumed. */
    Path partial = locked ? path_format("%s.incomplete", blob.text) : hub_cache_private(blob.text);
    bool ok =
        is_whole(blob.text, file) || transfer(client, file, partial.text, locked, blob.text, error);
    file_close(&lock);
    return ok;
}
