#include "src/nodes/place.h"

#include <limits.h>
#include <netdb.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "engine/base/number.h"
#include "engine/base/path.h"
#include "engine/distributed/ranks.h"

/* The value of the first of these flags, with - and _ alike, or else of the variable, or "". */
static const char *setting_of(TextList command, const char *flags, const char *variable)
{
    for (size_t i = 1; i < command.count; i++) {
        const char *word = command.items[i], *equals = strchr(word, '=');
        Label name = text_label("%.*s", (int)strcspn(word, "="), word);
        for (char *at = name.text; (at = strchr(at, '_'));)
            *at = '-';
        if (text_among(name.text, flags))
            return equals ? equals + 1 : i + 1 < command.count ? command.items[i + 1] : "";
    }
    return getenv(variable) ? getenv(variable) : "";
}

/* Returns -1 for anything but a count. */
static int count_in(const char *text)
{
    int64_t count;
    return text && number_parse_integer(text, &count) && count >= 0 && count < INT_MAX ? (int)count
                                                                                       : -1;
}

static bool is_this_machine(const char *endpoint)
{
    const char *name = endpoint + (*endpoint == '[');
    Label host = text_label("%.*s", (int)strcspn(name, name == endpoint ? ":" : "]"), name);
    struct addrinfo *found = NULL;
    bool is_own = false;
    if (getaddrinfo(*host.text ? host.text : "localhost", NULL, NULL, &found) != 0)
        return false;
    for (const struct addrinfo *each = found; each && !is_own; each = each->ai_next) {
        int probe = socket(each->ai_family, SOCK_DGRAM | SOCK_CLOEXEC, 0);
        is_own = probe >= 0 && bind(probe, each->ai_addr, each->ai_addrlen) == 0;
        if (probe >= 0)
            close(probe);
    }
    freeaddrinfo(found);
    return is_own;
}

/* Of several launchers on the endpoint's machine, the first to ask hosts, for as long as it lives.
 */
static bool is_first_here(const char *endpoint, const char *job)
{
    struct sockaddr_un place = {.sun_family = AF_UNIX};
    text_format(place.sun_path + 1, sizeof place.sun_path - 1, "stoker/job/%u/%s/%s",
                (unsigned)geteuid(), endpoint, job);
    int claim = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    return claim < 0 || bind(claim, (struct sockaddr *)&place, sizeof place) == 0;
}

int place_of_task(void)
{
    return ranks_slurm_tasks() > 1 ? MAX(count_in(getenv("SLURM_PROCID")), PLACE_HOST) : PLACE_HOST;
}

int place_of_command(TextList command)
{
    if (text_among(path_name(command.items[0]).text, "srun|mpirun|mpiexec|ssh"))
        return PLACE_HOST; /* it starts the other machines itself */
    const char *machines = setting_of(command, "--nnodes|--num-machines", "PET_NNODES");
    bool has_several = count_in(strchr(machines, ':') ? strchr(machines, ':') + 1 : machines) > 1;
    bool is_rank = getenv("MASTER_ADDR") && count_in(getenv("WORLD_SIZE")) > 1;
    int number =
        count_in(has_several ? setting_of(command, "--node-rank|--machine-rank", "PET_NODE_RANK")
                 : is_rank   ? getenv("RANK")
                             : "");
    bool meets = has_several &&
                 text_equal(setting_of(command, "--rdzv-backend", "PET_RDZV_BACKEND"), "c10d");
    /* A batch script that expands $SLURM_PROCID too early gives every task the number 0. */
    if (number > 0 || (number == 0 && !meets))
        return number;
    if (ranks_slurm_tasks() > 1 && (has_several || getenv("MASTER_ADDR")))
        return place_of_task();
    if (!meets || number == 0)
        return PLACE_HOST;
    const char *endpoint = setting_of(command, "--rdzv-endpoint", "PET_RDZV_ENDPOINT");
    return is_this_machine(endpoint) &&
                   is_first_here(endpoint, setting_of(command, "--rdzv-id", "PET_RDZV_ID"))
               ? PLACE_HOST
               : PLACE_ANY_NODE;
}
