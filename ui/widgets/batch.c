#include "ui/widgets/batch.h"

#include <math.h>

#include "engine/base/number.h"
#include "ui/widgets/image.h"

enum {
    BRIEF_TENSORS = 3,
    BRIEF_LINES = 2,
    SHORT_LABEL = 24,
    LABEL_WIDTH = 11,
    CAPTION_LINES = 2,
    LEAST_TILE = 18,
    GAP = 2,
    FEWEST_IMAGE_LINES = 4,
    USUAL_IMAGE_LINES = 16,
};

static Label number_at(const json_t *object, const char *key)
{
    double value;
    return json_to_python_number(json_object_get(object, key), &value) ? number_logged(value)
                                                                       : (Label){""};
}

Label batch_title(const json_t *batch)
{
    const char *reason = json_text_at(batch, "reason");
    Label loss = number_at(batch, "loss");
    return text_label("the batch of update %.0f%s: %.0f rows%s%s", json_number_at(batch, "step"),
                      !*reason                      ? ""
                      : text_equal(reason, "spike") ? ", a spike"
                                                    : ", not finite",
                      json_number_at(batch, "count"), *loss.text ? ", loss " : "", loss.text);
}

static void draw_tensor(Area line, const json_t *tensor)
{
    const json_t *shape = json_object_get(tensor, "shape");
    Label sizes = {""};
    for (size_t i = 0; i < json_array_size(shape); i++)
        text_append(sizes.text, sizeof sizes.text, "%s%.0f", i ? " x " : "",
                    json_to_number(json_array_get(shape, i)));
    area_write(&line, STYLE_BOLD, "%-*s ", LABEL_WIDTH - 1, json_text_at(tensor, "name"));
    area_write(&line, STYLE_PLAIN, "%s  ", *sizes.text ? sizes.text : "a number");
    if (json_number_at(tensor, "nonfinite") > 0)
        area_write(&line, STYLE_BAD, "%.0f not finite  ", json_number_at(tensor, "nonfinite"));
    area_offer(&line, STYLE_FAINT, "%s  ", json_text_at(tensor, "dtype"));
    if (json_is_number(json_object_get(tensor, "min")) &&
        area_offer(&line, STYLE_PLAIN, "%.4g to %.4g", json_number_at(tensor, "min"),
                   json_number_at(tensor, "max")))
        area_offer(&line, STYLE_FAINT, ", mean %.3g", json_number_at(tensor, "mean"));
}

static void write_heading(Area *line, const json_t *row)
{
    bool has_line = json_object_get(row, "line");
    area_write(line, STYLE_BOLD, "%s %.0f", has_line ? "line" : "row",
               json_number_at(row, has_line ? "line" : "row"));
    if (json_object_get(row, "loss"))
        area_write(line, json_is_number(json_object_get(row, "loss")) ? STYLE_PLAIN : STYLE_BAD,
                   "  loss %s", number_at(row, "loss").text);
}

/* A number is seldom predicted exactly, so only a class counts as missed. */
static void write_verdict(Area *line, const json_t *row)
{
    const char *label = json_text_at(row, "label"), *prediction = json_text_at(row, "prediction");
    bool is_same = text_equal(label, prediction);
    area_write(line, is_same ? STYLE_GOOD : STYLE_PLAIN, "%s", label);
    if (*prediction && !is_same)
        area_write(line, strchr(prediction, '.') ? STYLE_FAINT : STYLE_WARNING, " pred %s",
                   prediction);
}

static void draw_images(Area *area, const json_t *rows, BatchLayout *layout)
{
    const json_t *first = json_object_get(json_array_get(rows, 0), "image");
    double width = fmax(1, json_number_at(first, "width")),
           height = fmax(1, json_number_at(first, "height"));
    double lines = fmin(CLAMP(ceil(height / 2), USUAL_IMAGE_LINES / 2.0, USUAL_IMAGE_LINES),
                        area->height - CAPTION_LINES);
    lines = fmax(FEWEST_IMAGE_LINES, round(lines * pow(1.5, layout->zoom)));
    lines = fmax(1, floor(fmin(lines, fmin(area->height - CAPTION_LINES,
                                           area->width * height / width / 2))));
    int columns = (int)fmin(area->width, round(2 * lines * width / height)),
        tile = MAX(columns, LEAST_TILE) + GAP;
    layout->across = (size_t)MAX(1, (area->width + GAP) / tile);
    for (size_t at = layout->first_row;
         at < json_array_size(rows) && area->height >= lines + CAPTION_LINES;) {
        Area strip = area_take_top(area, (int)lines + CAPTION_LINES);
        for (size_t i = 0; i < layout->across && at < json_array_size(rows);
             i++, at++, layout->shown++) {
            const json_t *row = json_array_get(rows, at);
            Area place = area_take_left(&strip, tile - GAP),
                 picture = area_take_top(&place, (int)lines);
            Area verdict = area_take_top(&place, 1);
            image_draw(area_take_left(&picture, columns), json_object_get(row, "image"));
            write_verdict(&verdict, row);
            write_heading(&place, row);
            area_take_left(&strip, GAP);
        }
        area_take_top(area, layout->is_whole);
    }
}

/* A line break is written as \n, so that each row stays together. */
static void draw_text(Area *area, const char *name, const char *text, Style style, bool is_whole)
{
    Buffer flat = {0};
    for (const char *at = text; *at; at++)
        buffer_append(&flat, *at == '\n' ? "\\n" : at, *at == '\n' ? 2 : 1);
    int lines =
        flat.length ? canvas_wrapped_lines(area->canvas, flat.data, area->width - LABEL_WIDTH) : 0;
    Area place = area_take_top(area, is_whole ? lines : MIN(lines, BRIEF_LINES)),
         label = area_take_left(&place, LABEL_WIDTH);
    area_write(&label, STYLE_FAINT, " %s", name);
    area_paragraph(&place, style, flat.length ? flat.data : "", 0);
    buffer_free(&flat);
}

static void draw_texts(Area *area, const json_t *rows, BatchLayout *layout)
{
    layout->across = 1;
    for (size_t at = layout->first_row; at < json_array_size(rows) && area->height > 1;
         at++, layout->shown++) {
        const json_t *row = json_array_get(rows, at);
        const char *label = json_text_at(row, "label"),
                   *prediction = json_text_at(row, "prediction");
        bool is_short = strlen(label) <= SHORT_LABEL && strlen(prediction) <= SHORT_LABEL &&
                        !strchr(label, '\n');
        Area heading = area_take_top(area, 1);
        write_heading(&heading, row);
        if (is_short && *label) {
            area_write(&heading, STYLE_FAINT, "  label ");
            write_verdict(&heading, row);
        }
        draw_text(area, "input", json_text_at(row, "text"), STYLE_PLAIN, layout->is_whole);
        draw_text(area, "label", is_short ? "" : label, STYLE_FAINT, layout->is_whole);
        draw_text(area, "predicted", is_short ? "" : prediction, STYLE_SERIES, layout->is_whole);
    }
}

void batch_draw(Area *area, const json_t *batch, BatchLayout *layout)
{
    const json_t *tensors = json_object_get(batch, "tensors"),
                 *rows = json_object_get(batch, "rows");
    bool has_images = json_object_get(json_array_get(rows, 0), "image");
    size_t most = layout->is_whole                                     ? SIZE_MAX
                  : has_images && area->height < 2 * USUAL_IMAGE_LINES ? 1
                                                                       : BRIEF_TENSORS;
    for (size_t i = 0; i < MIN(json_array_size(tensors), most); i++)
        draw_tensor(area_take_top(area, 1), json_array_get(tensors, i));
    layout->shown = 0;
    (has_images ? draw_images : draw_texts)(area, rows, layout);
}
