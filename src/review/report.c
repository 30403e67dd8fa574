/* stoker report: one HTML file, made of report.html, the chart library, and the runs as JSON. */
#include <stdlib.h>

#include "engine/base/module.h"
#include "engine/base/secrets.h"
#include "engine/formats/run_files.h"
#include "engine/run/events.h"
#include "engine/run/read/transcript.h"
#include "src/commands/commands.h"
#include "src/output.h"
#include "src/review/page.h"

/* These keep the file under 2 MB. The points and the layers are shared among the runs. */
enum {
    MOST_RUNS = 20,
    ALL_POINTS = 60000,
    LOSS_SHARE = 8,
    MOST_CURVES = 200,
    ALL_LAYERS = 96,
    SNAPSHOTS = 32,
    OUTPUT_LINES = 40
};
enum { LARGEST_PART = 1 << 20 };

static void add_point(json_t *points, const Point *point)
{
    json_array_append_new(points, json_integer(point->step));
    json_array_append_new(points, json_from_number(point->value));
}

/* Returns steps and values in turn. A long line keeps the lowest and the highest point of each
 * stretch, so that no spike is lost. A point that is not finite counts as the highest. */
static json_t *thinned(const Line *line, size_t most)
{
    json_t *points = json_array();
    size_t stretch = line->count <= most ? 1 : CEIL_DIV(line->count, most / 2);
    const Point *last = NULL, *end = line->points + line->count;
    for (const Point *first = line->points; first < end;
         first += MIN(stretch, (size_t)(end - first))) {
        const Point *low = first, *high = first;
        for (const Point *point = first; point < end && (size_t)(point - first) < stretch;
             point++) {
            low = point->value < low->value ? point : low;
            high = point->value > high->value || !isfinite(point->value) ? point : high;
        }
        add_point(points, MIN(low, high));
        if (low != high)
            add_point(points, MAX(low, high));
        last = MAX(low, high);
    }
    if (last != end - 1)
        add_point(points, end - 1);
    return points;
}

static bool is_of_a_layer(const char *tag)
{
    return text_starts_with(tag, TAG_UPDATE_RATIO) || text_starts_with(tag, TAG_DEAD_UNITS) ||
           text_starts_with(tag, TAG_NO_GRADIENT);
}

static json_t *curves_of(const History *history, size_t room)
{
    const Series *shown[MOST_CURVES];
    size_t count = 0, long_ones = 0, most = MIN(MOST_CURVES, room / 32);
    for (size_t i = 0; i < history->tags.count && count < most; i++)
        if (history->series[i].line.count && !is_of_a_layer(history->series[i].tag))
            shown[count++] = &history->series[i];
    size_t each = room / (count + LOSS_SHARE);
    for (size_t i = 0; i < count; i++)
        long_ones += shown[i]->line.count > each;
    for (size_t i = 0; i < count; i++)
        room -= shown[i]->line.count > each ? 0 : shown[i]->line.count;
    each = MAX(each, room / (long_ones + LOSS_SHARE));
    json_t *curves = json_object();
    for (size_t i = 0; i < count; i++)
        json_object_set_new(curves, shown[i]->tag,
                            thinned(&shown[i]->line, text_equal(shown[i]->tag, "train/loss")
                                                         ? LOSS_SHARE * each
                                                         : each));
    return curves;
}

/* One digit for each power of two of the magnitude, from the smallest: how common it is, from 0
 * to 9. */
static json_t *shades_of(const Snapshot *snapshot)
{
    char digits[HISTOGRAM_SIDE / 2 + 1] = "";
    for (int i = 0; i < HISTOGRAM_SIDE / 2; i++) {
        const uint16_t *above = &snapshot->shares[HISTOGRAM_SIDE + 1 + 2 * i],
                       *below = &snapshot->shares[HISTOGRAM_SIDE - 2 - 2 * i];
        double share = (double)(above[0] + above[1] + below[0] + below[1]) / SNAPSHOT_WHOLE;
        digits[i] = (char)('0' + (int)fmin(9, ceil(14 * sqrt(share))));
    }
    return json_pack("[I s]", (json_int_t)snapshot->step, digits);
}

/* If there are too many layers, this takes an even sample of them. */
static json_t *histograms_of(const History *history, size_t most)
{
    json_t *layers = json_object();
    size_t count = 0, seen = 0;
    for (size_t i = 0; i < history->tags.count; i++)
        count += history->series[i].snapshot_count > 0;
    for (const Series *series = history->series;
         count && series < history->series + history->tags.count; series++) {
        if (!series->snapshot_count || seen++ % CEIL_DIV(count, most))
            continue;
        json_t *snapshots = json_array();
        size_t shown = MIN(series->snapshot_count, SNAPSHOTS);
        for (size_t i = 1; i <= shown; i++)
            json_array_append_new(
                snapshots, shades_of(&series->snapshots[i * series->snapshot_count / shown - 1]));
        json_object_set_new(layers, series->tag, snapshots);
    }
    return layers;
}

static json_t *end_of_output(const char *run)
{
    Transcript transcript = {0};
    Buffer text = {0};
    transcript_follow(&transcript, path_join(run, RUN_OUTPUT).text);
    size_t end = transcript_length(&transcript);
    for (size_t i = end - MIN(end, OUTPUT_LINES); i < end; i++) {
        Buffer line = {0};
        transcript_text(transcript_line(&transcript, i)->letters,
                        transcript_line(&transcript, i)->count, &line);
        secrets_mask_text(&line);
        Path cut;
        text_format(cut.text, 300, "%s", line.data ? line.data : "");
        buffer_printf(&text, "%s\n", cut.text);
        buffer_free(&line);
    }
    json_t *output = json_from_text(text.data ? text.data : "");
    buffer_free(&text);
    transcript_free(&transcript);
    return output;
}

/* A report is made to be passed on, so it has the commit but none of the code. */
static bool add_run(json_t *runs, const char *name, size_t count, Error *error)
{
    History history;
    json_t *page = page_read(name, LATEST_START, &history, error),
           *code = json_object_get(page, "code");
    bool ok = page != NULL;
    if (ok) {
        json_object_set_new(code, "diff", json_boolean(*json_text_at(code, "diff")));
        json_object_del(code, "sources");
        json_object_set_new(page, "created",
                            json_integer((json_int_t)fmax(0, fmin(json_number_at(page, "created"),
                                                                  1e11)))); /* reals are rounded */
        json_object_update_new(
            page, json_pack("{so so so}", "curves", curves_of(&history, ALL_POINTS / count),
                            "histograms", histograms_of(&history, ALL_LAYERS / count), "output",
                            end_of_output(history.reader.folder.text)));
        json_array_append_new(runs, page);
    }
    history_free(&history);
    return ok;
}

/* With no "<" in it, no text can end the script element that holds the JSON. */
static int add_json(const char *text, size_t length, void *html)
{
    for (size_t i = 0; i < length; i++)
        buffer_append(html, text[i] == '<' ? "\\u003c" : &text[i],
                      text[i] == '<' ? strlen("\\u003c") : 1);
    return 0;
}

static bool write_html(const json_t *runs, const char *path, Error *error)
{
    Buffer html = {0};
    Path library = module_find("dygraph.min.js");
    bool ok = (path_exists(library.text) ||
               error_input(error, "this Stoker was built without dygraphs (Debian: "
                                  "libjs-dygraphs), which reports need")) &&
              file_read(module_find("report.html").text, LARGEST_PART, &html, error);
    buffer_add(&html, "<script>\n");
    ok = ok && file_read(library.text, LARGEST_PART, &html, error);
    buffer_add(&html, "\n</script>\n<script type=\"application/json\" id=\"runs\">");
    json_dump_callback(runs, add_json, &html, JSON_COMPACT | JSON_REAL_PRECISION(7));
    buffer_add(&html, "</script>\n<script>\n");
    ok = ok && file_read(module_find("report.js").text, LARGEST_PART, &html, error);
    buffer_add(&html, "</script>\n");
    ok = ok && (!html.failed || error_memory(error)) &&
         file_replace(path, html.data, html.length, FILE_DURABLE, error);
    buffer_free(&html);
    return ok;
}

bool do_report(const Options *options, Error *error)
{
    const TextList *names = &options->arguments;
    const char *path = options->output;
    if (!path || !(path_has_extension(path, ".html") || path_has_extension(path, ".htm")))
        return error_input(error, "name the file to write, as in -o report.html");
    if (names->count > MOST_RUNS)
        return error_input(error, "a report takes at most %d runs", MOST_RUNS);
    json_t *runs = json_array();
    bool ok = true;
    for (size_t i = 0; ok && i < names->count; i++)
        ok = add_run(runs, names->items[i], names->count, error);
    ok = ok && write_html(runs, path, error);
    if (ok)
        output_line(path_format("Wrote %s", path).text);
    json_decref(runs);
    return ok;
}
