#include "engine/run/read/event_reader.h"

#include <inttypes.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "engine/base/crc32c.h"
#include "engine/base/text.h"
#include "engine/run/event.pb-c.h"
#include "engine/run/events.h"

enum { SLICE_BYTES = 1 << 20, LONGEST_RECORD = 1 << 30 };

static bool crc_matches(const uint8_t *bytes, size_t length)
{
    uint32_t stored;
    memcpy(&stored, bytes + length, sizeof stored);
    return stored == crc32c_masked(bytes, length);
}

void event_reader_note_trouble(EventReader *reader, const char *text)
{
    reader->troubles++;
    text_printable(reader->trouble, sizeof reader->trouble, text);
}

static void note_damage(EventReader *reader, EventFile *file, const char *path)
{
    if (!file->seeking)
        event_reader_note_trouble(
            reader,
            path_format("%s: skipping a damaged record at byte %" PRIu64, path, file->offset).text);
}

/* Visits the whole records of a slice. If a record goes past the slice's end, returns its size. */
static size_t visit_slice(EventReader *reader, EventFile *file, const char *path,
                          const Buffer *slice, RecordVisitor visit, void *context)
{
    const uint8_t *at = (const uint8_t *)slice->data, *end = at + slice->length;
    while (end - at >= RECORD_HEAD) {
        uint64_t length;
        memcpy(&length, at, sizeof length);
        bool framed = length <= LONGEST_RECORD && crc_matches(at, sizeof length);
        size_t size = framed ? RECORD_HEAD + length + RECORD_TAIL : 1;
        if (size > (size_t)(end - at))
            return size;
        if (framed && crc_matches(at + RECORD_HEAD, length))
            visit(context, at + RECORD_HEAD, length);
        else
            note_damage(reader, file, path);
        file->seeking = !framed;
        file->offset += size;
        at += size;
    }
    return 0;
}

/* Returns whether any new bytes were consumed. */
static bool read_file(EventReader *reader, EventFile *file, const char *path, RecordVisitor visit,
                      void *context)
{
    struct stat about;
    uint64_t start = file->offset;
    if (stat(path, &about) != 0 || !S_ISREG(about.st_mode))
        return false;
    size_t wanted = RECORD_HEAD;
    while (wanted && file->offset == start && start + wanted <= (uint64_t)about.st_size) {
        Buffer slice = {0};
        Error error;
        size_t asked = MAX(wanted, SLICE_BYTES);
        if (file_read_from(path, start, asked, &slice, &error)) {
            wanted = visit_slice(reader, file, path, &slice, visit, context);
        } else {
            reader->troubles += !text_equal(reader->trouble, error.message);
            TEXT_COPY(reader->trouble, error.message);
        }
        wanted = slice.length == asked ? wanted : 0;
        buffer_free(&slice);
    }
    return file->offset > start;
}

bool event_reader_read(EventReader *reader, RecordVisitor visit, void *context)
{
    /* The files are listed first, so a file that has a successor in the list is complete when it is
     * read. */
    Listing listing = folder_list(reader->folder.text);
    bool more = false;
    for (size_t i = 0; i < listing.count && !more; i++) {
        const char *name = listing_name(&listing, i);
        size_t known = reader->names.count;
        if (!events_is_file_name(name) || (reader->only && !text_equal(name, reader->only)) ||
            !RESERVE(reader->files, reader->capacity, known + 1))
            continue;
        reader->files[known] = (EventFile){0};
        size_t index = dictionary_add(&reader->names, name);
        more = index != DICTIONARY_ABSENT &&
               read_file(reader, &reader->files[index], path_join(reader->folder.text, name).text,
                         visit, context);
    }
    listing_free(&listing);
    return more;
}

void event_reader_free(EventReader *reader)
{
    dictionary_free(&reader->names);
    free(reader->files);
    *reader = (EventReader){0};
}

typedef struct Copy {
    int64_t last_step;
    Buffer kept;
} Copy;

static void keep_early(void *context, const uint8_t *message, size_t length)
{
    Copy *copy = context;
    Tb__Event *event = tb__event__unpack(NULL, length, message);
    if (event && !event->file_version && event->step <= copy->last_step)
        buffer_append(&copy->kept, message - RECORD_HEAD, RECORD_HEAD + length + RECORD_TAIL);
    tb__event__free_unpacked(event, NULL);
}

bool event_reader_copy(const char *from, const char *to, int64_t last_step, Error *error)
{
    EventReader reader = {.folder = path_format("%s", from)};
    Copy copy = {.last_step = last_step};
    File file;
    bool ok = events_open_file(&file, to, error), more = true;
    events_version(&copy.kept);
    while (ok && more) {
        more = event_reader_read(&reader, keep_early, &copy);
        ok = copy.kept.failed ? error_memory(error)
                              : file_write(&file, copy.kept.data, copy.kept.length, error);
        buffer_truncate(&copy.kept, 0);
    }
    file_close(&file);
    buffer_free(&copy.kept);
    event_reader_free(&reader);
    return ok;
}
