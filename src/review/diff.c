/* stoker diff */
#include <unistd.h>

#include "engine/base/number.h"
#include "engine/base/process.h"
#include "src/commands/commands.h"
#include "src/output.h"
#include "src/review/page.h"

/* A table of keys, with each side's value. */
typedef struct Comparison {
    const char *heading;
    const Path *names;
    json_t *sides[2];
    bool are_scores;
    Dictionary keys;
} Comparison;

static Path cell_of(const void *context, size_t line, size_t column)
{
    const Comparison *comparison = context;
    if (!line)
        return path_format("%s", column ? comparison->names[column - 1].text : comparison->heading);
    const char *key = comparison->keys.words[line - 1];
    const json_t *value = column ? json_object_get(comparison->sides[column - 1], key) : NULL;
    return !column                  ? path_format("  %s", key)
           : !value                 ? path_format("-")
           : comparison->are_scores ? path_format("%s", number_brief(json_to_number(value)).text)
                                    : page_text(value);
}

/* Prints the keys whose values differ, or all keys if they are scores. Returns whether there were
 * any. */
static bool print_comparison(Comparison comparison)
{
    const char *key;
    json_t *value;
    for (int side = 0; side < 2; side++)
        json_object_foreach (comparison.sides[side], key, value) {
            const json_t *other = json_object_get(comparison.sides[!side], key);
            if (comparison.are_scores || !other ||
                !text_equal(page_text(value).text, page_text(other).text))
                dictionary_add(&comparison.keys, key);
        }
    size_t count = comparison.keys.count;
    if (count) {
        output_table(stdout, 1 + count, 3, cell_of, &comparison);
        putchar('\n');
    }
    dictionary_free(&comparison.keys);
    return count;
}

static bool compare_member(json_t *const *pages, const Path *names, const char *member)
{
    return print_comparison(
        (Comparison){member,
                     names,
                     {json_object_get(pages[0], member), json_object_get(pages[1], member)},
                     .are_scores = text_equal(member, "scores")});
}

static bool compare_facts(json_t *const *pages, const Path *names)
{
    Comparison comparison = {"run", names, .are_scores = false};
    for (int side = 0; side < 2; side++) {
        const json_t *page = pages[side], *code = json_object_get(page, "code"),
                     *gpus = json_object_get(page, "gpus");
        comparison.sides[side] = json_pack(
            "{sO* sO* so sO* sO* sO* sO* sI}", "command", json_object_get(page, "command"),
            "folder", json_object_get(page, "folder"), "commit",
            json_from_text(text_label("%.12s", json_text_at(code, "commit")).text), "branch",
            json_object_get(code, "branch"), "host", json_object_get(page, "host"), "device",
            json_object_get(page, "device"), "gpu", json_array_get(gpus, 0), "gpus",
            (json_int_t)json_array_size(gpus));
    }
    bool differ = print_comparison(comparison);
    json_decref(comparison.sides[0]);
    json_decref(comparison.sides[1]);
    return differ;
}

/* Prints a unified diff of two texts, by diff(1). Returns whether they differ. */
static bool compare_texts(const Path *names, const char *file, const char *first,
                          const char *second)
{
    if (text_equal(first, second))
        return false;
    int inputs[] = {process_input(first), process_input(second)};
    Path labels[2];
    Label paths[2];
    for (int side = 0; side < 2; side++) {
        labels[side] = path_format("%s/%s", names[side].text, file);
        paths[side] = text_label("/proc/%d/fd/%d", (int)getpid(), inputs[side]);
    }
    Buffer output = {0};
    Error error = {0};
    process_output((const char *[]){"diff", "-au", "--label", labels[0].text, "--label",
                                    labels[1].text, paths[0].text, paths[1].text, NULL},
                   environ, &output, &error); /* its status is 1, since they differ */
    if (output.length > 1)
        output_lines(output.data + 1, strlen(output.data + 1));
    else
        output_line(path_format("%s differs; %s", file, error.message).text);
    putchar('\n');
    buffer_free(&output);
    close(inputs[0]);
    close(inputs[1]);
    return true;
}

static bool compare_code(json_t *const *pages, const Path *names)
{
    const json_t *codes[] = {json_object_get(pages[0], "code"), json_object_get(pages[1], "code")};
    json_t *sources[] = {json_object_get(codes[0], "sources"),
                         json_object_get(codes[1], "sources")},
           *text;
    const char *file;
    bool differ = false;
    if (!sources[0] != !sources[1])
        output_line(
            path_format("%s has no record of its source files.", names[sources[0] != NULL].text)
                .text);
    for (int side = 0; sources[0] && sources[1] && side < 2; side++)
        json_object_foreach (sources[side], file, text)
            if (!side || !json_object_get(sources[0], file))
                differ |= compare_texts(names, file, json_text_at(sources[0], file),
                                        json_text_at(sources[1], file));
    /* An edit to a file that is not imported, such as a configuration, shows only in git's diff. */
    return differ || compare_texts(names, "uncommitted.diff", json_text_at(codes[0], "diff"),
                                   json_text_at(codes[1], "diff"));
}

static bool compare_steering(json_t *const *pages, const Path *names)
{
    const json_t *lists[] = {json_object_get(pages[0], "steering"),
                             json_object_get(pages[1], "steering")},
                 *item;
    if (json_equal(lists[0], lists[1]))
        return false;
    size_t i;
    puts("by hand");
    for (int side = 0; side < 2; side++)
        json_array_foreach (lists[side], i, item)
            output_line(path_format("  %s, step %.0f: %s", names[side].text,
                                    json_number_at(item, "step"), json_text_at(item, "text"))
                            .text);
    putchar('\n');
    return true;
}

bool do_diff(const Options *options, Error *error)
{
    const TextList *runs = &options->arguments;
    bool is_one = runs->count == 1;
    json_t *pages[2] = {0};
    Path names[2];
    for (size_t side = 0; side < 2 && (!side || pages[0]); side++) {
        History history;
        pages[side] = page_read(runs->items[is_one ? 0 : side],
                                is_one && !side ? FIRST_START : LATEST_START, &history, error);
        names[side] = path_format("%s", !is_one ? json_text_at(pages[side], "run")
                                        : side  ? "latest"
                                                : "first");
        history_free(&history);
    }
    bool ok = pages[1] != NULL;
    if (ok) {
        bool differ = compare_facts(pages, names);
        differ |= compare_member(pages, names, "settings");
        differ |= compare_member(pages, names, "packages");
        differ |= compare_code(pages, names);
        differ |= compare_member(pages, names, "data");
        differ |= compare_steering(pages, names);
        if (!differ)
            puts(is_one ? "Nothing has changed since the run first started."
                        : "The runs have the same settings, packages and code.\n");
    }
    if (ok && !is_one)
        compare_member(pages, names, "scores");
    json_decref(pages[0]);
    json_decref(pages[1]);
    return ok;
}
