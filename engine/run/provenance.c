#include "engine/run/provenance.h"

#include <errno.h>
#include <sys/stat.h>
#include <unistd.h>

#include "engine/base/machine.h"
#include "engine/base/process.h"
#include "engine/base/secrets.h"
#include "engine/formats/run_files.h"

enum { MOST_RECORDS = 1000 };

static Path record_path(const char *run, const char *kind, int number)
{
    return path_format("%s/" RUN_PROVENANCE "/%s-%d.json", run, kind, number);
}

int provenance_count(const char *run, const char *kind)
{
    int count = 0;
    while (count < MOST_RECORDS && path_exists(record_path(run, kind, count + 1).text))
        count++;
    return count;
}

json_t *provenance_read(const char *run, const char *kind, int number)
{
    return json_read_foreign_file(record_path(run, kind, number).text, &(Error){0});
}

bool provenance_write(const char *run, const char *kind, int number, const json_t *record,
                      Error *error)
{
    /* Not folder_make, which would bring back a run that has just been deleted. */
    Path folder = path_join(run, RUN_PROVENANCE);
    return (mkdir(folder.text, 0777) == 0 || errno == EEXIST ||
            error_failed(error, "cannot make %s: %s", folder.text, strerror(errno))) &&
           json_write_private_file(record_path(run, kind, number).text, record, error);
}

json_t *provenance_masked(const char *text)
{
    Buffer copy = {0};
    buffer_add(&copy, text);
    secrets_mask_text(&copy);
    json_t *masked = json_from_text(copy.data ? copy.data : "");
    buffer_free(&copy);
    return masked;
}

/* Returns at most a megabyte of what git prints within five seconds, or "". Git takes no lock, and
 * runs none of the repository's own helper programs. */
static json_t *ask_git(const char *folder, const char *question, bool is_one_line)
{
    Path script = path_format("timeout 5 git --no-optional-locks -c core.fsmonitor= -C \"$0\" %s "
                              "2>/dev/null | head -c 1000000",
                              question);
    Buffer output = {0};
    bool ok = process_output((const char *[]){"sh", "-c", script.text, folder, NULL}, environ,
                             &output, &(Error){0});
    json_t *answer = provenance_masked(!ok           ? ""
                                       : is_one_line ? text_trim(output.data)
                                                     : output.data + 1);
    buffer_free(&output);
    return answer;
}

void provenance_record_machine(const char *run, const char *folder, json_t *gpus)
{
    json_t *record = json_pack("{so so ss so}", "host", json_from_text(machine_name().text), "gpus",
                               gpus, "stoker", PACKAGE_VERSION, "commit",
                               ask_git(folder, "rev-parse --quiet --verify HEAD", true));
    if (*json_text_at(record, "commit")) {
        json_object_set_new(record, "branch",
                            ask_git(folder, "symbolic-ref --quiet --short HEAD", true));
        json_object_set_new(
            record, "diff",
            ask_git(folder,
                    "diff-index --patch --no-ext-diff --no-textconv --ignore-submodules=dirty HEAD",
                    false));
    }
    int count = provenance_count(run, PROVENANCE_MACHINE);
    json_t *latest = provenance_read(run, PROVENANCE_MACHINE, count);
    if (record && !json_equal(record, latest))
        provenance_write(run, PROVENANCE_MACHINE, count + 1, record, &(Error){0});
    json_decref(latest);
    json_decref(record);
}
