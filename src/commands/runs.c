/* stoker runs */
#include "engine/base/machine.h"
#include "engine/base/number.h"
#include "engine/run/catalog.h"
#include "engine/run/directory.h"
#include "src/commands/commands.h"
#include "src/output.h"

static void print_table(const Catalog *catalog)
{
    int width = (int)strlen("run");
    for (size_t i = 0; i < catalog->count; i++)
        width = MAX(width, output_width(catalog->entries[i].path));
    printf("%-*s  %-9s %15s %7s  %s\n", width, "run", "state", "step", "age", "best");
    for (size_t i = 0; i < catalog->count; i++) {
        const RunStatus *status = &catalog->entries[i].status;
        output_padded(catalog->entries[i].path, width);
        printf("  %-9s %15s %7s  %s%s%s\n", status_state_text(status).text,
               status_steps(status).text, number_age(machine_time() - status->created).text,
               status_headline(status).text, *status->note ? "  " : "", status->note);
    }
}

bool do_runs(const Options *options, Error *error)
{
    (void)error;
    Catalog catalog = {0};
    catalog_read(&catalog);
    if (options->json) {
        json_t *list = json_array();
        for (size_t i = 0; i < catalog.count; i++)
            json_array_append_new(
                list, status_report(catalog.entries[i].path, &catalog.entries[i].status));
        output_json(list);
    } else if (catalog.count) {
        print_table(&catalog);
    } else {
        printf("No runs under %s yet. Try `stoker demo`, or see `stoker --help`.\n",
               path_quoted(run_root()).text);
    }
    catalog_free(&catalog);
    return true;
}
