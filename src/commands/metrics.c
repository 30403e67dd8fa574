/* stoker metrics */
#include <inttypes.h>

#include "engine/base/number.h"
#include "engine/run/events.h"
#include "engine/run/list/catalog.h"
#include "engine/run/read/history.h"
#include "engine/run/read/log_folders.h"
#include "src/commands/commands.h"
#include "src/output.h"

#define HEADER "tag,step,time,value"

typedef struct Export {
    const char *wanted; /* a tag, or NULL for all */
    const char *file;   /* one file's name, or NULL for all */
    size_t printed;     /* curves */
    Dictionary others;  /* the tags that were not wanted */
} Export;

static void print_series(const char *tag, const Series *series, bool timed)
{
    for (const Point *point = series->line.points; point < series->line.points + series->line.count;
         point++) {
        output_csv(tag);
        printf(",%" PRId64 ",%s,%s\n", point->step,
               timed ? text_label("%.6f", point->time).text : "",
               isnan(point->value) ? "nan"
               : series->wide      ? number_exact(point->value).text
                                   : number_exact_float((float)point->value).text);
    }
}

/* The tags of a nested folder start with its path. */
static void print_folder(Export *export, const char *folder, const char *prefix)
{
    History history = {.reader = {.folder = path_format("%s", folder), .only = export->file}};
    while (history_poll(&history))
        continue;
    for (const Series *series = history.series; series < history.series + history.tags.count;
         series++) {
        Path tag = path_format("%s%s%s", prefix, *prefix ? "/" : "", series->tag);
        if (!series->line.count)
            continue;
        if (export->wanted && !text_equal(export->wanted, tag.text) &&
            !text_equal(export->wanted, series->tag)) {
            dictionary_add(&export->others, tag.text);
            continue;
        }
        if (!export->printed++)
            puts(HEADER);
        print_series(tag.text, series, !history.texts_read.writer);
    }
    size_t troubles = history.reader.troubles;
    if (troubles)
        fprintf(stderr, "warning: %s%s\n", history.reader.trouble,
                troubles > 1 ? text_label(", and %zu before it", troubles - 1).text : "");
    history_free(&history);
}

static bool no_such_tag(const Export *export, const char *path, Error *error)
{
    char tags[600] = "";
    for (size_t i = 0; i < export->others.count; i++)
        text_append(tags, sizeof tags, "%s%s", i ? ", " : "", export->others.words[i]);
    return error_input(error, "%s has no curve %s; it has %s", path, export->wanted, tags);
}

bool do_metrics(const Options *options, Error *error)
{
    const char *tag = options->tags.count ? options->tags.items[options->tags.count - 1] : NULL;
    const char *name = options->arguments.items[0];
    Path root = path_format("%s", name), file = path_name(name);
    Export export = {.wanted = tag};
    Dictionary folders = {0};
    if ((events_is_file_name(file.text) || text_among(file.text, TEXT_LOG_NAMES)) &&
        path_exists(name) && !path_is_folder(name)) {
        export.file = file.text;
        root = path_folder(name);
        dictionary_add(&folders, root.text);
    } else {
        log_folders_find(name, &folders);
    }
    if (!folders.count && !catalog_find(name, &root, error))
        return path_exists(name) ? error_input(error, "%s " NO_LOGS, name) : false;
    if (!folders.count)
        dictionary_add(&folders, root.text);
    for (size_t i = 0; i < folders.count; i++)
        print_folder(&export, folders.words[i], path_within(folders.words[i], root.text));
    bool ok = export.printed ||
              (export.others.count ? no_such_tag(&export, name, error) : puts(HEADER) >= 0);
    dictionary_free(&export.others);
    dictionary_free(&folders);
    return ok;
}
