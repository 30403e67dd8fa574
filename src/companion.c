#include "src/companion.h"

#include <poll.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "engine/backend/gpu.h"
#include "engine/base/machine.h"
#include "engine/formats/run_files.h"
#include "engine/run/list/catalog.h"
#include "engine/run/provenance.h"
#include "src/notify/sending.h"

enum { POLL_MILLISECONDS = 1000, STARTING_MILLISECONDS = 50, REST_PER_DIAGNOSIS = 200 };

static void record_machine(const Companion *companion)
{
    json_t *gpus = json_array();
    Label name;
    for (unsigned i = 0; gpu_name(i, &name); i++)
        json_array_append_new(gpus, json_from_text(name.text));
    provenance_record_machine(companion->run.text, companion->folder.text, gpus);
}

static void send_news(Companion *companion)
{
    History history = {.reader.folder = companion->run};
    Findings findings = {0};
    NewsWatch watch = {0};
    RunStatus status = companion->status;
    double rests_until = 0;
    for (bool is_last = false; !is_last;) {
        is_last = poll(&(struct pollfd){companion->wake, POLLIN, 0}, 1, POLL_MILLISECONDS) > 0;
        if (!catalog_follow(&companion->run, &status))
            continue;
        double began = machine_clock();
        if (began >= rests_until || !state_is_live(status.state)) {
            history.reader.folder = companion->run;
            while (history_poll(&history))
                continue;
            findings_make(&findings, companion->run.text, &history, &status);
            rests_until = began + REST_PER_DIAGNOSIS * (machine_clock() - began);
        }
        Path name = path_format("%s on %s", path_name(path_absolute(companion->run.text).text).text,
                                status.host);
        News news;
        if (news_notice(&watch, name.text, &status, &findings, &news))
            sending_send(&companion->places, companion->run.text, &status, &findings, &news);
    }
    news_free(&watch);
    findings_free(&findings);
    history_free(&history);
}

static void *accompany(void *context)
{
    Companion *companion = context;
    struct pollfd end = {companion->wake, POLLIN, 0};
    RunStatus *status = &companion->status;
    double started = status->started;
    /* A run that fails to start must leave no trace. If it is a resume, its older status comes
     * back. */
    while (catalog_follow(&companion->run, status) && status->state == RUN_STARTING &&
           poll(&end, 1, STARTING_MILLISECONDS) == 0)
        continue;
    if (!catalog_follow(&companion->run, status) || status->started < started)
        return NULL;
    record_machine(companion);
    if (places_are_named(&companion->places))
        send_news(companion);
    return NULL;
}

void companion_start(Companion *companion, const char *run, bool takes_over)
{
    json_t *command = json_read_file(path_join(run, RUN_COMMAND).text, &(Error){0});
    companion->run = path_format("%s", run);
    companion->folder = path_format("%s", command ? json_text_at(command, "folder") : ".");
    if (takes_over)
        places_recall(&companion->places, run);
    else if (command && places_are_named(&companion->places))
        places_keep(&companion->places, run);
    json_decref(command);
    status_read(run, &companion->status, &(Error){0});
    companion->wake = eventfd(0, EFD_CLOEXEC);
    companion->is_started =
        companion->wake >= 0 && pthread_create(&companion->thread, NULL, accompany, companion) == 0;
}

void companion_finish(Companion *companion)
{
    if (!companion->is_started)
        return;
    eventfd_write(companion->wake, 1);
    pthread_join(companion->thread, NULL);
    close(companion->wake);
    places_forget(companion->run.text);
}
