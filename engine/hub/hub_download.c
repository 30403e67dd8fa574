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
    if (reached > size)
        return error_failed(error, "it is longer than the server said");
    sha256_update(&download->hash, length, bytes);
    hub_client_tell(download->client, "downloading %.30s %d%% of %s", download->file->name,
                    (int)(100.0 * (double)reached / (double)MAX(size, 1)),
                    number_bytes((double)size).text);
    return file_write(&download->output, bytes, length, error);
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
static bool check(Download *download, Error *error)
{
    const HubFile *file = download->file;
    const char *etag = file->etag.text;
    bool is_hash = strspn(etag, "0123456789abcdef") == SHA256_DIGITS && !etag[SHA256_DIGITS];
    const char *fault = NULL;
    if (download->output.size != (uint64_t)file->size)
        fault = "is cut short";
    else if (is_hash && !text_equal(hash_text(&download->hash).text, etag))
        fault = "fails its SHA-256 check";
    return !fault || error_failed(error, "the download of %s of %s %s; try again", file->name,
                                  download->client->name, fault);
}

static bool transfer(HubClient *client, const HubFile *file, const char *partial, const char *blob,
                     Error *error)
{
    Path folder = path_folder(blob);
    if (!folder_make(folder.text, error) || !file_remove(partial, error))
        return false;
    if (folder_room(folder.text) < (double)file->size)
        return error_failed(error, "%s has no room for the %s of %s; free some, or set HF_HOME",
                            folder.text, number_bytes((double)file->size).text, file->name);
    Download download = {.client = client, .file = file};
    sha256_init(&download.hash);
    HttpRequest request = {.context = &download, .body = receive};
    bool ok = file_open(&download.output, partial, error) &&
              hub_client_get(client, file, request, error) && check(&download, error) &&
              file_sync(&download.output, error) && file_rename(partial, blob, error);
    file_close(&download.output);
    if (!ok)
        file_remove(partial, &(Error){0});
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
    /* Under the lock the name is fixed, so that what a killed download left is cleared away. */
    Path partial = locked ? path_format("%s.incomplete", blob.text) : hub_cache_private(blob.text);
    bool ok = is_whole(blob.text, file) || transfer(client, file, partial.text, blob.text, error);
    file_close(&lock);
    return ok;
}
