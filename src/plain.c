#include "src/plain.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <sys/stat.h>

#include "engine/base/machine.h"
#include "engine/base/number.h"
#include "engine/run/directory.h"
#include "engine/run/list/catalog.h"

enum { READ_AT_ONCE = 1 << 24 };
/* Lines grow rarer, so that a long run's output stays short. */
#define FIRST_GAP_SECONDS 2.0
#define LAST_GAP_SECONDS 60.0
#define GAP_SHARE 0.05

Plain plain_start(const char *run)
{
    struct stat about;
    bool logged = stat(path_join(run, RUN_LOG).text, &about) == 0;
    Plain plain = {path_format("%s", run), .offset = logged ? (uint64_t)about.st_size : 0,
                   .spoke_at = machine_clock(), .began_at = machine_clock()};
    status_read(run, &plain.status, &(Error){0});
    return plain;
}

static void print_log(Plain *plain)
{
    Buffer text = {0};
    file_read_from(path_join(plain->run.text, RUN_LOG).text, plain->offset, READ_AT_ONCE, &text,
                   &(Error){0});
    for (char *rest = text.data, *line; (line = strsep(&rest, "\n")) && rest;) {
        const char *message = run_log_message(line);
        if (!plain->warnings_only || text_starts_with(message, RUN_LOG_WARNING) ||
            text_starts_with(message, RUN_LOG_NOTE))
            fprintf(stderr, "%s%s\n", plain->warnings_only ? "stoker: " : "", message);
        plain->offset += (uint64_t)(rest - line);
    }
    buffer_free(&text);
}

void plain_follow(Plain *plain)
{
    if (!catalog_follow(&plain->run, &plain->status))
        return;
    print_log(plain);
    double now = machine_clock();
    const RunStatus status = plain->status;
    if (plain->warnings_only || now - plain->spoke_at < CLAMP((now - plain->began_at) * GAP_SHARE,
                                                              FIRST_GAP_SECONDS, LAST_GAP_SECONDS))
        return;
    if (status.state <= RUN_QUEUED && *status.phase) {
        plain->spoke_at = now;
        fprintf(stderr, "%s\n", status.phase);
    }
    if (status.state != RUN_RUNNING || status_traits(&status)->has_trials ||
        status.step == plain->spoken_step)
        return;
    plain->spoke_at = now;
    plain->spoken_step = status.step;
    fprintf(stderr, "step %" PRId64 "/%" PRId64 "%s  loss %s  lr %s  %s ex/s  ETA %s\n",
            status.step, status.steps,
            status.epochs
                ? text_label("  epoch %" PRId64 "/%" PRId64, status.epoch, status.epochs).text
                : "",
            number_logged(status.loss).text, number_rate(status.groups[0].lr).text,
            isnan(status.examples_per_second) ? "-" : number_count(status.examples_per_second).text,
            number_duration(status.eta_seconds).text);
}
