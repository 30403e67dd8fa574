/* Curves as CSV and as JSON lines, one point to a line. The event files remain the real store. At
 * each start and rollback these files are rewritten from the events, so they hold only the points
 * that survive. */
#include <inttypes.h>
#include <stdlib.h>

#include "engine/base/machine.h"
#include "engine/base/number.h"
#include "engine/run/read/history.h"
#include "engine/train/callbacks/built_in.h"

#define FLUSH_SECONDS 0.2

enum { FLUSH_BYTES = 1 << 20, MOST_UNWRITTEN = 64 << 20 };

typedef struct Format {
    const char *name, *header;
    void (*write)(Buffer *text, const char *tag, const Point *point);
} Format;

typedef struct Logger {
    const Format *format;
    File file;
    Buffer text;
    double flushed_at;
    bool begun, complained;
} Logger;

/* Tags are printable and have no quotes, commas or backslashes: see stoker_log. */
static void write_csv(Buffer *text, const char *tag, const Point *point)
{
    buffer_printf(text, "%s,%" PRId64 ",%.6f,%s\n", tag, point->step, point->time,
                  isnan(point->value) ? "nan" : number_exact_float((float)point->value).text);
}

static void write_json(Buffer *text, const char *tag, const Point *point)
{
    float value = (float)point->value;
    buffer_printf(text, "{\"tag\": \"%s\", \"step\": %" PRId64 ", \"time\": %.6f, \"value\": %s}\n",
                  tag, point->step, point->time,
                  isfinite(value) ? number_exact_float(value).text : "null");
}

static const Format formats[] = {
    {"csv", "tag,step,time,value\n", write_csv},
    {"jsonl", "", write_json},
};

static void complain(Logger *logger, Trainer *trainer, const Error *error)
{
    if (!logger->complained)
        trainer_warn(trainer, "write-failed", "%s", error->message);
    logger->complained = true;
}

static void flush(Logger *logger, Trainer *trainer)
{
    Error error;
    bool ok = !logger->file.open ||
              file_write(&logger->file, logger->text.data, logger->text.length, &error);
    if (!ok)
        complain(logger, trainer, &error);
    if (ok || logger->text.length > MOST_UNWRITTEN)
        buffer_truncate(&logger->text, 0);
    logger->flushed_at = machine_clock();
}

/* Writes all series, merged in order of step. */
static void write_history(Logger *logger, Trainer *trainer, const History *history, size_t *next)
{
    for (int64_t step = 0, upcoming; step <= trainer->progress.step; step = upcoming) {
        upcoming = INT64_MAX;
        for (size_t i = 0; i < history->tags.count; i++) {
            const Line *line = &history->series[i].line;
            for (; next[i] < line->count && line->points[next[i]].step <= step; next[i]++)
                logger->format->write(&logger->text, history->series[i].tag,
                                      &line->points[next[i]]);
            upcoming = next[i] < line->count ? MIN(upcoming, line->points[next[i]].step) : upcoming;
        }
        if (logger->text.length > FLUSH_BYTES)
            flush(logger, trainer);
    }
}

static void begin(Logger *logger, Trainer *trainer)
{
    trainer_flush(trainer, FILE_ATOMIC, &(Error){0});
    Path path = path_format("%s/metrics.%s", trainer->run->path.text, logger->format->name);
    History history = {.reader.folder = trainer->run->path};
    while (history_poll(&history))
        continue;
    Error error;
    size_t *next = memory_array(history.tags.count, sizeof *next, &error);
    logger->begun = true;
    file_close(&logger->file);
    buffer_truncate(&logger->text, 0);
    buffer_add(&logger->text, logger->format->header);
    if (next && file_remove(path.text, &error) && file_open(&logger->file, path.text, &error))
        write_history(logger, trainer, &history, next);
    else
        complain(logger, trainer, &error);
    free(next);
    history_free(&history);
}

static void on_event(void *state, Trainer *trainer, TrainEvent event)
{
    Logger *logger = state;
    if (event == BEFORE_FIT ||
        ((event == AFTER_RESTORE || event == AFTER_FILES_LOST) && logger->begun))
        begin(logger, trainer);
    if (event == BEFORE_WAIT ||
        (event == BEFORE_BATCH && machine_clock() - logger->flushed_at >= FLUSH_SECONDS))
        flush(logger, trainer);
}

static void log_scalars(void *state, Trainer *trainer, const Scalar *scalars, size_t count)
{
    Logger *logger = state;
    for (size_t i = 0; i < count; i++)
        logger->format->write(&logger->text, scalars[i].tag,
                              &(Point){trainer->progress.step, machine_time(), scalars[i].value});
}

static void close_logger(void *state)
{
    Logger *logger = state;
    file_close(&logger->file);
    buffer_free(&logger->text);
}

static const CallbackKind logger_callback = {sizeof(Logger), on_event, log_scalars, close_logger};

bool loggers_add(Trainer *trainer, Error *error)
{
    const TextList *wanted = &trainer->recipe.log.formats;
    for (const Format *format = formats; format < formats + COUNT_OF(formats); format++) {
        bool listed = false;
        for (size_t i = 0; i < wanted->count; i++)
            listed |= text_equal(wanted->items[i], format->name);
        Logger *logger =
            listed ? callbacks_add(&trainer->callbacks, &logger_callback, error) : NULL;
        if (logger)
            logger->format = format;
        else if (listed)
            return false;
    }
    return true;
}
