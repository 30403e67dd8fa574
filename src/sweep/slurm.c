/* Handing trials to Slurm, through its own commands. What a job asks for, such as a partition or a
 * GPU, comes from sbatch's SBATCH_* variables. */
#include <errno.h>
#include <fcntl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "engine/base/process.h"
#include "src/sweep/slots.h"
#include "src/sweep/worker.h"

#define JOB_NAME "stoker-sweep"
#define JOB_SCRIPT "job.sh"

/* The arguments pass through untouched. */
static const char SCRIPT[] = "#!/bin/sh\nexec \"$@\"\n";

static bool run_tool(const char *const *words, Buffer *output, Error *error)
{
    int ends[2], status = 0;
    pid_t pid;
    if (pipe2(ends, O_CLOEXEC) != 0)
        return error_failed(error, "cannot run %s: %s", words[0], strerror(errno));
    int failure = process_start(&pid, words[0], words, environ, ends[1]);
    close(ends[1]);
    char bytes[4096];
    buffer_add(output, "\n");
    for (ssize_t length; (length = read(ends[0], bytes, sizeof bytes)) > 0;)
        buffer_append(output, bytes, (size_t)length);
    close(ends[0]);
    if (failure)
        return error_input(error, "--launcher slurm: cannot run %s: %s", words[0],
                           strerror(failure));
    waitpid(pid, &status, 0);
    return (!output->failed || error_memory(error)) &&
           (status == 0 || error_failed(error, "%s failed: %s", words[0], text_trim(output->data)));
}

bool slurm_check(Error *error)
{
    Buffer output = {0};
    bool ok = run_tool((const char *[]){"sbatch", "--version", NULL}, &output, error);
    buffer_free(&output);
    return ok;
}

bool slurm_submit(const Slots *slots, Slot *slot, const char *task, Error *error)
{
    Path folder = path_absolute(slots->sweep->folder.text),
         script = path_join(folder.text, JOB_SCRIPT), program = path_of_program();
    Label processors = text_label("--cpus-per-task=%d", slots->threads);
    const char *words[] = {"sbatch",
                           "--parsable",
                           "--job-name",
                           JOB_NAME,
                           "--output=slurm-%j.out",
                           "--chdir",
                           folder.text,
                           slots->threads ? processors.text : "--ntasks=1",
                           script.text,
                           program.text,
                           SWEEP_WORKER,
                           "--device",
                           slots->device.text,
                           folder.text,
                           task,
                           NULL};
    Buffer output = {0};
    bool ok = file_replace(script.text, SCRIPT, strlen(SCRIPT), FILE_ATOMIC, error) &&
              run_tool(words, &output, error);
    /* Any warnings come before the id. */
    const char *last = ok ? text_trim(output.data) : "";
    last = strrchr(last, '\n') ? strrchr(last, '\n') + 1 : last;
    slot->job = text_label("%.*s", (int)strspn(last, "0123456789"), last);
    buffer_free(&output);
    return ok && (*slot->job.text || error_failed(error, "sbatch gave no job id"));
}

static void take_output(const Slots *slots, Slot *slot)
{
    enum { MOST_BYTES = 1 << 20 };
    Path path = path_format("%s/slurm-%s.out", slots->sweep->folder.text, slot->job.text);
    Buffer text = {0};
    file_read_from(path.text, 0, MOST_BYTES, &text, &(Error){0});
    buffer_add(&slot->answer,
               text.data && strstr(text.data, "stoker: ") ? strstr(text.data, "stoker: ") : "");
    if (!text.length)
        unlink(path.text);
    buffer_free(&text);
}

/* While Slurm cannot be reached, its jobs are taken to go on. */
void slurm_poll(Slots *slots)
{
    Buffer queued = {0};
    bool known = run_tool(
        (const char *[]){"squeue", "--noheader", "--all", "--format=%i", "--name", JOB_NAME, NULL},
        &queued, &(Error){0});
    for (Slot *slot = slots->items; known && slot < slots->items + slots->count; slot++)
        if (slot->trial && !slot->is_done &&
            (slot->is_done = !strstr(queued.data, text_label("\n%s\n", slot->job.text).text)))
            take_output(slots, slot);
    buffer_free(&queued);
}

void slurm_cancel(const Slot *slot)
{
    Buffer output = {0};
    run_tool((const char *[]){"scancel", slot->job.text, NULL}, &output, &(Error){0});
    buffer_free(&output);
}
