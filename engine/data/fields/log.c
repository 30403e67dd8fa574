#include "engine/data/fields/log.h"

#include <inttypes.h>
#include <unistd.h>

#include "engine/base/crc32c.h"
#include "engine/base/machine.h"
#include "engine/base/random.h"

/* Raise this when the cache's layout, or the spelling of a word, changes. */
enum { CACHE_FORMAT = 3 };

static uint64_t stamp_with(uint64_t stamp, const void *bytes, size_t length)
{
    return random_bits(stamp, crc32c(0, bytes, length));
}

static uint64_t stamp_for(const Lines *lines, const Slot *slots, size_t count,
                          const DataSettings *data)
{
    const int64_t dialect[] = {
        CACHE_FORMAT,          crc32c(0, data->encoding, strlen(data->encoding)),
        lines->libsvm,         lines->sample.records.separator,
        lines->sample.decimal, (int64_t)lines->next_line,
        data->hash_size};
    uint64_t stamp = stamp_with(stamp_with(lines->stream.file.stamp, dialect, sizeof dialect),
                                slots, count * sizeof *slots);
    for (size_t i = 0; i < data->missing.count; i++)
        stamp = stamp_with(stamp, data->missing.items[i], strlen(data->missing.items[i]));
    return stamp;
}

bool log_blame_cache(Error *error)
{
    text_append(error->message, sizeof error->message, "; STOKER_CACHE names another folder");
    return false;
}

static bool map_cache(Log *log, const char *path, uint64_t stamp, bool verify, Error *error)
{
    file_unmap(&log->mapping);
    if (!file_map(path, &log->mapping, error))
        return false;
    const Mapping *mapping = &log->mapping;
    LogTrailer *about = &log->about;
    if (mapping->size >= sizeof *about)
        memcpy(about, mapping->bytes + mapping->size - sizeof *about, sizeof *about);
    return (mapping->size >= sizeof *about && about->stamp == stamp &&
            about->rows * (log->slots + 1) * sizeof(uint32_t) + about->word_bytes +
                    about->odd_bytes + sizeof *about ==
                mapping->size &&
            (!verify ||
             crc32c(0, mapping->bytes, mapping->size - sizeof about->crc) == about->crc)) ||
           error_failed(error, "the cache %s is damaged", path);
}

static bool write_cache(const char *path, Lines *lines, const Slot *slots, size_t count,
                        const Source *source, uint64_t stamp, Error *error)
{
    File file;
    if (!file_begin_replace(&file, path, error))
        return log_blame_cache(error);
    if (log_encode(&file, lines, slots, count, source, stamp, error))
        return file_commit(&file, FILE_ATOMIC, error) || log_blame_cache(error);
    file_abandon(&file);
    return false;
}

/* A file has one cache, whatever the settings, so that changing them does not fill the disk. */
static Path cache_path(const char *path, bool keep)
{
    Path whole = path_absolute(path);
    if (!keep)
        return path_of_cache(text_label("passing-%d.fields", machine_thread_id()).text);
    return path_of_cache(path_format("%.40s-%08" PRIx32 ".fields", path_stem(path).text,
                                     crc32c(0, whole.text, strlen(whole.text)))
                             .text);
}

bool log_open(Log *log, Lines *lines, const Slot *slots, size_t count, const Source *source,
              bool keep, Error *error)
{
    keep = keep && lines->stream.file.size && !file_stream_is_passing(lines->sample.path) &&
           !strstr(lines->sample.path, "/assets/" PIPED_COPY);
    Path path = cache_path(lines->sample.path, keep), folder = path_folder(path.text);
    uint64_t stamp = stamp_for(lines, slots, count, &source->recipe->data);
    log->slots = count;
    File lock = {0};
    bool ok = (folder_make(folder.text, error) &&
               (!keep || file_lock(&lock, path_format("%s.lock", path.text).text, error))) ||
              log_blame_cache(error);
    log->reused = ok && keep && map_cache(log, path.text, stamp, true, &(Error){0});
    ok = ok && (log->reused || (write_cache(path.text, lines, slots, count, source, stamp, error) &&
                                map_cache(log, path.text, stamp, false, error)));
    if (!keep)
        file_remove(path.text, &(Error){0});
    file_close(&lock);
    return ok;
}

bool log_next_word(const Log *log, LogWord *word)
{
    const char *at = word->text ? word->text + strlen(word->text) + 1
                                : (const char *)(log_row(log, log->about.rows) - 1);
    size_t number = word->text ? word->number + 1 : 0;
    if (number == log->about.words)
        return false;
    uint16_t slot;
    memcpy(&slot, at, sizeof slot);
    *word = (LogWord){number, slot, at + sizeof slot};
    return true;
}
