#include "engine/formats/sorted_table.h"

#include <string.h>

#include "engine/base/crc32c.h"

enum { FOOTER_BYTES = 48, MAGIC_BYTES = 8, UNCOMPRESSED = 0 };

/* A fuzzer would never get past a checksum. */
#ifdef FUZZING_BUILD_MODE_UNSAFE_FOR_PRODUCTION
enum { FUZZING = 1 };
#else
enum { FUZZING = 0 };
#endif

static const char MAGIC[] = "\x57\xFB\x80\x8B\x24\x75\x47\xDB";

typedef struct Walk {
    const char *path;
    Mapping mapping;
    TableVisitor visit;
    void *context;
    uint64_t next_offset; /* blocks must follow one another, so that none is read twice */
} Walk;

bool sorted_table_recognize(const Mapping *mapping)
{
    return mapping->size >= FOOTER_BYTES &&
           memcmp(mapping->bytes + mapping->size - MAGIC_BYTES, MAGIC, MAGIC_BYTES) == 0;
}

static bool damaged(const Walk *walk, const char *why, Error *error)
{
    return error_input(error, "%s is damaged: %s", walk->path, why);
}

/*
 * A block holds its entries, their restart points, the number of restart points, a type and a
 * checksum.
 */
static bool open_block(const Walk *walk, Cursor handle, Cursor *entries, Error *error)
{
    Cursor rest = {walk->mapping.bytes, walk->mapping.size, false};
    cursor_take(&rest, cursor_varint(&handle));
    Cursor block = cursor_take(&rest, cursor_varint(&handle));
    uint64_t type = cursor_number(&rest, 1), stored = cursor_number(&rest, 4);
    if (handle.failed || rest.failed || block.left < 4)
        return damaged(walk, "a block lies outside the file", error);
    if (crc32c_masked(block.at, block.left + 1) != stored && !FUZZING)
        return damaged(walk, "a block's checksum does not match", error);
    if (type != UNCOMPRESSED)
        return error_input(error,
                           "%s is compressed with Snappy, which is not supported; load the "
                           "checkpoint in a recent TensorFlow and save it again",
                           walk->path);
    Cursor last = {block.at + block.left - 4, 4, false};
    uint64_t trailer = 4 * (cursor_number(&last, 4) + 1);
    if (trailer > block.left)
        return damaged(walk, "a block is malformed", error);
    *entries = cursor_take(&block, block.left - trailer);
    return true;
}

/*
 * Keys are prefix-compressed: each stores only what follows the prefix it shares with the previous
 * key.
 */
static bool walk_entries(const Walk *walk, Cursor entries, TableVisitor visit, void *context,
                         Error *error)
{
    Buffer key = {0};
    bool ok = true;
    while (ok && entries.left > 0) {
        uint64_t shared = cursor_varint(&entries), own = cursor_varint(&entries);
        uint64_t value_length = cursor_varint(&entries);
        Cursor ending = cursor_take(&entries, own), value = cursor_take(&entries, value_length);
        if (entries.failed || shared > key.length) {
            ok = damaged(walk, "a block is malformed", error);
            break;
        }
        buffer_truncate(&key, shared);
        buffer_append(&key, ending.at, ending.left);
        ok = key.failed ? error_memory(error) : visit(context, &key, value, error);
    }
    buffer_free(&key);
    return ok;
}

static bool visit_block(void *context, const Buffer *key, Cursor handle, Error *error)
{
    (void)key;
    Walk *walk = context;
    Cursor entries;
    if (!open_block(walk, handle, &entries, error))
        return false;
    uint64_t offset = cursor_varint(&handle);
    if (offset < walk->next_offset)
        return damaged(walk, "its blocks overlap", error);
    walk->next_offset = offset + cursor_varint(&handle);
    return walk_entries(walk, entries, walk->visit, walk->context, error);
}

static bool walk_table(Walk *walk, Error *error)
{
    if (!sorted_table_recognize(&walk->mapping))
        return damaged(walk, "it is cut short", error);
    Cursor footer = {walk->mapping.bytes + walk->mapping.size - FOOTER_BYTES, FOOTER_BYTES, false};
    /* Skip the first handle, which points to filters that only speed up searches. */
    cursor_varint(&footer);
    cursor_varint(&footer);
    Cursor index;
    return open_block(walk, footer, &index, error) &&
           walk_entries(walk, index, visit_block, walk, error);
}

bool sorted_table_walk(const char *path, TableVisitor visit, void *context, Error *error)
{
    Walk walk = {.path = path, .visit = visit, .context = context};
    bool ok = file_map(path, &walk.mapping, error) && walk_table(&walk, error);
    file_unmap(&walk.mapping);
    return ok;
}
