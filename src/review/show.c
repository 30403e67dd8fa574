/* stoker show */
#include <time.h>

#include "engine/base/number.h"
#include "src/commands/commands.h"
#include "src/output.h"
#include "src/review/page.h"

enum { HEADING_WIDTH = 13, LINE_WIDTH = 100, MOST_LISTED = 20 };

/* Prints lines under a heading, which stands beside the first of them. */
typedef struct Section {
    const char *heading;
    int column; /* of the line that is open, or 0 */
} Section;

static void end_line(Section *section)
{
    if (section->column)
        putchar('\n');
    section->column = 0;
}

/* Adds an item to the open line, if it fits there. */
static void add_item(Section *section, const char *text)
{
    int width = output_width(text);
    if (section->column + 2 + width > LINE_WIDTH)
        end_line(section);
    section->column +=
        printf("%-*s", section->column ? 2 : HEADING_WIDTH, section->heading) + width;
    section->heading = "";
    output_padded(text, 0);
}

static void add_line(Section *section, const char *text)
{
    if (*text)
        add_item(section, text);
    end_line(section);
}

static void print_pairs(const char *heading, json_t *pairs, const char *between, bool are_scores)
{
    Section section = {heading, 0};
    const char *key;
    json_t *value;
    json_object_foreach (pairs, key, value) {
        Path text = are_scores ? path_format("%s", number_brief(json_to_number(value)).text)
                               : page_text(value);
        if (*text.text && !text_among(text.text, "( )|[ ]"))
            add_item(&section, path_format("%s%s%s", key, between, text.text).text);
    }
    end_line(&section);
}

static void print_words(const char *heading, const json_t *words,
                        void (*add)(Section *, const char *))
{
    Section section = {heading, 0};
    for (size_t i = 0; i < json_array_size(words); i++)
        add(&section, json_to_text(json_array_get(words, i)));
    end_line(&section);
}

static void print_state(const json_t *page)
{
    Label when = {""};
    time_t created = (time_t)fmax(0, fmin(json_number_at(page, "created"), 1e11));
    strftime(when.text, sizeof when.text, "%F %R", localtime_r(&created, &(struct tm){0}));
    output_line(path_format("%s: %s at step %.0f, after %s; started %s", json_text_at(page, "run"),
                            json_text_at(page, "state"), json_number_at(page, "step"),
                            number_duration(json_number_at(page, "elapsed_seconds")).text,
                            when.text)
                    .text);
    add_line(&(Section){"trouble", 0}, json_text_at(page, "trouble"));
    Section notes = {"notes", 0};
    add_line(&notes, json_text_at(page, "note"));
    size_t i;
    const json_t *note;
    json_array_foreach (json_object_get(page, "notes"), i, note)
        add_line(
            &notes,
            path_format("%s  %s", json_text_at(note, "time"), json_text_at(note, "text")).text);
    print_words("tags", json_object_get(page, "tags"), add_item);
}

static void print_code(const json_t *page)
{
    const json_t *code = json_object_get(page, "code");
    Section section = {"code", 0};
    const char *branch = json_text_at(code, "branch"), *name;
    if (*json_text_at(code, "commit"))
        add_line(&section, path_format("commit %.12s%s%s%s", json_text_at(code, "commit"),
                                       *branch ? " on " : "", branch,
                                       *json_text_at(code, "diff")
                                           ? ", with uncommitted changes (--json has them)"
                                           : "")
                               .text);
    json_t *source;
    size_t listed = 0;
    json_object_foreach (json_object_get(code, "sources"), name, source)
        if (listed++ <= MOST_LISTED)
            add_item(&section, listed > MOST_LISTED ? "and more" : name);
    end_line(&section);
    if (json_number_at(page, "code_versions") > 1)
        add_line(&section, path_format("changed between starts: stoker diff %s",
                                       path_quoted(json_text_at(page, "run")).text)
                               .text);
}

static void print_events(const json_t *page)
{
    size_t i;
    const json_t *item;
    Section findings = {"findings", 0}, steering = {"by hand", 0}, saved = {"checkpoints", 0};
    json_array_foreach (json_object_get(page, "findings"), i, item) {
        Path place =
            *json_text_at(item, "file")
                ? path_format("%s:%.0f  ", json_text_at(item, "file"), json_number_at(item, "line"))
                : (Path){""};
        add_line(&findings, path_format("%s%s", place.text, json_text_at(item, "summary")).text);
    }
    json_array_foreach (json_object_get(page, "steering"), i, item)
        add_line(&steering, path_format("step %.0f: %s", json_number_at(item, "step"),
                                        json_text_at(item, "text"))
                                .text);
    json_array_foreach (json_object_get(page, "checkpoints"), i, item)
        add_item(&saved, text_label("step %.0f%s", json_number_at(item, "step"),
                                    json_is_true(json_object_get(item, "best")) ? " (best)" : "")
                             .text);
    end_line(&saved);
    print_words("to load", json_object_get(page, "load"), add_line);
}

static void print_page(const json_t *page)
{
    print_state(page);
    add_line(&(Section){"command", 0}, json_text_at(page, "command"));
    add_line(&(Section){"folder", 0}, json_text_at(page, "folder"));
    print_code(page);
    const char *device = json_text_at(page, "device");
    add_line(
        &(Section){"machine", 0},
        path_format("%s%s%s", json_text_at(page, "host"), *device ? ", on " : "", device).text);
    print_words("gpus", json_object_get(page, "gpus"), add_item);
    print_pairs("packages", json_object_get(page, "packages"), " ", false);
    print_pairs("settings", json_object_get(page, "settings"), "=", false);
    print_pairs("scores", json_object_get(page, "scores"), " ", true);
    print_events(page);
}

bool do_show(const Options *options, Error *error)
{
    History history;
    json_t *page = page_read(options->arguments.items[0], LATEST_START, &history, error);
    bool ok = page != NULL;
    if (ok && options->json)
        output_json(json_incref(page));
    else if (ok)
        print_page(page);
    history_free(&history);
    json_decref(page);
    return ok;
}
