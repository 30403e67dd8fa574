#include "engine/formats/archive.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>
#include <zip.h>

#include "engine/base/memory.h"
#include "engine/base/text.h"

static struct {
    bool ready;
    __typeof__(zip_open) *open;
    __typeof__(zip_discard) *discard;
    __typeof__(zip_get_name) *get_name;
    __typeof__(zip_stat) *stat;
    __typeof__(zip_stat_index) *stat_index;
    __typeof__(zip_fopen_index) *fopen_index;
    __typeof__(zip_fread) *fread;
    __typeof__(zip_fseek) *fseek;
    __typeof__(zip_fclose) *fclose;
} libzip;

#define BIND(name) (*(void **)&libzip.name = dlsym(library, "zip_" #name))

static void load(void)
{
    /* Debian 12 ships the same interface as libzip.so.4. */
    void *library = dlopen("libzip.so.5", RTLD_NOW | RTLD_LOCAL);
    if (!library)
        library = dlopen("libzip.so.4", RTLD_NOW | RTLD_LOCAL);
    libzip.ready = library && BIND(open) && BIND(discard) && BIND(get_name) && BIND(stat) &&
                   BIND(stat_index) && BIND(fopen_index) && BIND(fread) && BIND(fseek) &&
                   BIND(fclose);
}

bool archive_open(Archive *archive, const char *path, Error *error)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    if (archive->zip && text_equal(archive->path.text, path))
        return true;
    archive_close(archive);
    if (pthread_once(&once, load) != 0 || !libzip.ready)
        return error_failed(error, "reading %s needs libzip and OpenSSL (Debian: libzip4, libssl3)",
                            path);
    int code = 0;
    *archive = (Archive){path_format("%s", path), libzip.open(path, ZIP_RDONLY, &code), 0};
    if (code == ZIP_ER_OPEN || code == ZIP_ER_NOENT)
        return error_input(error, "cannot read %s", path);
    return archive->zip ||
           error_input(error, "%s is damaged: the zip archive is cut short or malformed", path);
}

void archive_close(Archive *archive)
{
    if (archive->zip)
        libzip.discard(archive->zip);
    archive->zip = NULL;
}

const char *archive_name(const Archive *archive, uint64_t member)
{
    return libzip.get_name(archive->zip, member, 0);
}

bool archive_find(const Archive *archive, const char *name, uint64_t *member, uint64_t *size)
{
    zip_stat_t about;
    if (libzip.stat(archive->zip, name, 0, &about) != 0)
        return false;
    *member = about.index;
    *size = about.size;
    return true;
}

static bool read_exactly(zip_file_t *stream, void *to, uint64_t bytes)
{
    for (zip_int64_t got; bytes > 0; bytes -= (uint64_t)got, to = (char *)to + got)
        if ((got = libzip.fread(stream, to, bytes)) <= 0)
            return false;
    return true;
}

static bool pass_over(zip_file_t *stream, uint64_t bytes)
{
    char unused[1 << 14];
    for (; bytes > sizeof unused; bytes -= sizeof unused)
        if (!read_exactly(stream, unused, sizeof unused))
            return false;
    return read_exactly(stream, unused, bytes);
}

/*
 * libzip checks the CRC when a read reaches the member's end. PyTorch can be told not to compute
 * CRCs, and then writes 0.
 */
static bool read_verified(zip_file_t *stream, const zip_stat_t *about, uint64_t skip, size_t bytes,
                          void *to)
{
    char beyond;
    return pass_over(stream, skip) && read_exactly(stream, to, bytes) &&
           (!about->crc || (pass_over(stream, about->size - skip - bytes) &&
                            libzip.fread(stream, &beyond, 1) == 0));
}

bool archive_read(Archive *archive, uint64_t member, uint64_t skip, size_t bytes, void *to,
                  Error *error)
{
    zip_stat_t about;
    zip_file_t *stream = NULL;
    bool ok = libzip.stat_index(archive->zip, member, 0, &about) == 0 && skip <= about.size &&
              bytes <= about.size - skip && (stream = libzip.fopen_index(archive->zip, member, 0));
    /* A whole model may be views of one member, so the member's CRC is checked only once. */
    if (ok && archive->verified == member + 1 && about.comp_method == ZIP_CM_STORE)
        ok = libzip.fseek(stream, (zip_int64_t)skip, SEEK_SET) == 0 &&
             read_exactly(stream, to, bytes);
    else if (ok)
        ok = read_verified(stream, &about, skip, bytes, to);
    if (stream)
        libzip.fclose(stream);
    archive->verified = ok ? member + 1 : 0;
    const char *name = archive_name(archive, member);
    return ok || error_input(error, "%s is damaged: %s is cut short or fails its checksum",
                             archive->path.text, name ? name : "a member");
}
