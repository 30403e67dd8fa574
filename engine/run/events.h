/* Writing TensorBoard event records. Each function appends records to a buffer. A record is a
 * 64-bit length, its masked CRC-32C, the message, and the message's masked CRC-32C. */
#ifndef STOKER_RUN_EVENTS_H
#define STOKER_RUN_EVENTS_H

#include "engine/base/file.h"
#include "engine/base/histogram.h"
#include "engine/base/json.h"

enum { RECORD_HEAD = 12, RECORD_TAIL = 4, MOST_SCALARS = 64 };
enum { DTYPE_FLOAT = 1, DTYPE_DOUBLE = 2, DTYPE_INT32 = 3, DTYPE_STRING = 7, DTYPE_INT64 = 9 };
enum { SESSION_START = 1 };

/* Things that happened, as text at their step. The dashboard lists them, and shows some on its
 * charts. */
#define TAG_EVENT "event/"
#define TAG_COMMAND TAG_EVENT "command"
#define TAG_RATE TAG_EVENT "lr"
#define TAG_CHECKPOINT TAG_EVENT "checkpoint"
#define TAG_ROLLBACK TAG_EVENT "rollback"
#define TAG_WARNING TAG_EVENT "warning"
#define TAG_FINDING TAG_EVENT "finding"
#define TAG_NOTE TAG_EVENT "note"
/* Markdown tables of the latest validation. */
#define TAG_CONFUSION "report/confusion"
#define TAG_WORST "report/worst"
#define TAG_SAMPLES "report/samples"
#define REPLIES_HEADING "|prompt|reply|"   /* of a language model's samples */
#define TAG_IMPORTANCE "report/importance" /* of the final weights, or on demand */
/* Two more tables: the rates that try-lr tried, each with its loss and curve; and the rows of a
 * spike. */
#define TAG_RATE_TRIALS "report/rates"
#define TAG_SPIKE_ROWS "report/rows"
#define TAG_LAYER_TYPES                                                                          \
    "report/layers"                    /* a table of the layers that only have numbers for names \
                                        */
#define TAG_NO_GRADIENT "no_gradient/" /* 1 at each sample at which that layer had none */
#define TAG_DEAD_UNITS "dead_units/"
#define TAG_UPDATE_RATIO "update_ratio/"
#define TAG_ONE_OF_GPUS "system/gpu_%zu/%s" /* on a machine that has several */
#define TAG_RANK_SPEED "speed/rank_%zu/examples_per_second"
#define TAG_RANK_WAITING "speed/rank_%zu/waiting_percent"

typedef struct Scalar {
    const char *tag;
    double value;
} Scalar;

void events_version(Buffer *records);
/* Supersedes all earlier records of `next_step` and later. */
void events_start(Buffer *records, int64_t next_step);
/* More than MOST_SCALARS take several records. */
void events_scalars(Buffer *records, int64_t step, const Scalar *scalars, size_t count);
void events_histogram(Buffer *records, int64_t step, const char *tag, const Histogram *histogram);
void events_text(Buffer *records, int64_t step, const char *tag, const char *text);
/* Writes a text that starts with `repeated_bytes` of earlier texts, which Stoker's reader skips.
 * They are repeated because TensorBoard shows only the last text of a tag and step. `marks` may be
 * NULL: see marks.h. */
void events_text_after(Buffer *records, int64_t step, const char *tag, const char *text,
                       size_t repeated_bytes, const json_t *marks);
/* Appends any event. If it has no time, it gets the present time. */
struct Tb__Event;
void events_add(Buffer *records, int64_t step, struct Tb__Event *event);

bool events_is_file_name(const char *name);
/* Opens the run's next event file, which is numbered after the existing ones. */
bool events_open_file(File *file, const char *run, Error *error);

#endif
