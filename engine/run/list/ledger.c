/* The ledger is a folder of symbolic links, so that it needs no lock. A link is called ROOT-RUN,
 * after the checksums of the two paths, and leads to the run. */
#include "engine/run/list/ledger.h"

#include <errno.h>
#include <inttypes.h>
#include <unistd.h>

#include "engine/base/crc32c.h"
#include "engine/base/file.h"
#include "engine/base/text.h"

static Path link_called(const char *name)
{
    return path_join(path_of_state("made").text, name);
}

static Label checksum_of(const char *path)
{
    return text_label("%08" PRIx32, crc32c(0, path, strlen(path)));
}

/* Removes the run's link. Returns the checksum of the root that it was recorded under, or "" if it
 * had no link. */
static Label take_out(const char *run)
{
    Label end = text_label("-%s", checksum_of(run).text), root = {""};
    Listing links = folder_list(link_called("").text);
    for (size_t i = 0; i < links.count; i++) {
        const char *name = listing_name(&links, i);
        if (text_ends_with(name, end.text) && unlink(link_called(name).text) == 0)
            root = text_label("%.*s", (int)strcspn(name, "-"), name);
    }
    listing_free(&links);
    return root;
}

static void put_in(Label root, const char *run)
{
    take_out(run);
    Label name = text_label("%s-%s", root.text, checksum_of(run).text);
    if (folder_make(link_called("").text, &(Error){0})) {
        int ignored = symlink(run, link_called(name.text).text);
        (void)ignored;
    }
}

void ledger_add(const char *root, const char *run)
{
    put_in(checksum_of(path_absolute(root).text), path_absolute(run).text);
}

void ledger_move(const char *from, const char *to)
{
    Label root = take_out(from);
    if (*root.text)
        put_in(root, to);
}

void ledger_read(const char *root, Dictionary *runs)
{
    Label start = root ? checksum_of(path_absolute(root).text) : (Label){""};
    Listing links = folder_list(link_called("").text);
    for (size_t i = 0; i < links.count; i++) {
        if (!text_starts_with(listing_name(&links, i), start.text))
            continue;
        Path link = link_called(listing_name(&links, i)), run = {""};
        if (readlink(link.text, run.text, PATH_MAX) < 0)
            continue;
        if (path_exists(run.text))
            dictionary_add(runs, run.text);
        else if (errno == ENOENT)
            unlink(link.text);
    }
    listing_free(&links);
}
