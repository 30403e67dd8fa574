#include "engine/run/read/log_folders.h"

#include <sys/stat.h>

#include "engine/base/file.h"
#include "engine/base/text.h"
#include "engine/formats/run_files.h"
#include "engine/run/events.h"
#include "engine/run/read/text_logs.h"

enum { DEEPEST_FOLDER = 8 };

/* Returns whether there are event files in or beneath the folder. A text log counts only if there
 * are none, since Trainer writes the same curves in both forms. A text log within a run, or beneath
 * another text log, is only a checkpoint's copy. */
static bool find(const char *folder, int depth, bool takes_text, Dictionary *folders)
{
    Listing listing = folder_list(folder);
    bool has_events = false;
    for (size_t i = 0; i < listing.count; i++)
        has_events |= events_is_file_name(listing_name(&listing, i));
    if (has_events)
        dictionary_add(folders, folder);
    takes_text = takes_text && !run_exists(folder);
    bool has_text = takes_text && text_logs_exist(folder);
    for (size_t i = 0; depth < DEEPEST_FOLDER && i < listing.count; i++) {
        const char *name = listing_name(&listing, i);
        Path child = path_join(folder, name);
        struct stat about;
        /* Links are followed only at the top, where people use them to gather runs. This avoids
         * cycles. */
        if ((depth ? lstat : stat)(child.text, &about) == 0 && S_ISDIR(about.st_mode))
            has_events |=
                find(child.text, depth + 1,
                     takes_text && !(has_text && text_starts_with(name, "checkpoint-")), folders);
    }
    if (has_text && !has_events)
        dictionary_add(folders, folder);
    listing_free(&listing);
    return has_events;
}

void log_folders_find(const char *root, Dictionary *folders)
{
    find(root, 0, true, folders);
}
