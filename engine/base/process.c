#include "engine/base/process.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "engine/base/text.h"

enum { MOST_SHARED = 16 };

/* Destroys `actions`. A program that stays in this session starts with every signal blocked. */
static int spawn(pid_t *pid, const char *program, const char *const *words,
                 char *const *environment, posix_spawn_file_actions_t *actions, bool new_session)
{
    sigset_t none, all;
    sigemptyset(&none);
    sigfillset(&all);
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, new_session ? &none : &all);
    posix_spawnattr_setsigdefault(&attributes, &all);
    short flags = POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF;
    if (new_session)
        flags |= POSIX_SPAWN_SETSID;
    posix_spawnattr_setflags(&attributes, flags);
    int failure =
        posix_spawnp(pid, program, actions, &attributes, (char *const *)words, environment);
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(actions);
    return failure;
}

int process_start(pid_t *pid, const char *program, const char *const *words,
                  char *const *environment, int output)
{
    return process_start_reading(pid, program, words, environment, -1, output);
}

int process_start_reading(pid_t *pid, const char *program, const char *const *words,
                          char *const *environment, int input, int output)
{
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO);
    posix_spawn_file_actions_adddup2(&actions, output, STDERR_FILENO);
    if (input < 0)
        posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
    else
        posix_spawn_file_actions_adddup2(&actions, input, STDIN_FILENO);
#if __GLIBC_PREREQ(2, 34)
    posix_spawn_file_actions_addclosefrom_np(&actions, STDERR_FILENO + 1);
#endif
    return spawn(pid, program, words, environment, &actions, true);
}

int process_start_sharing(pid_t *pid, const char *program, const char *const *words,
                          char *const *environment, const int *descriptors, size_t count)
{
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    /* A descriptor that is copied into its own place stays open across exec. It goes by way of a
     * duplicate, because glibc before 2.29 ignores a copy of a descriptor onto itself. */
    int duplicates[MOST_SHARED], failure = count > MOST_SHARED ? EMFILE : 0;
    size_t made = 0;
    for (; !failure && made < count; made++) {
        duplicates[made] = fcntl(descriptors[made], F_DUPFD_CLOEXEC, 0);
        failure = posix_spawn_file_actions_adddup2(&actions, duplicates[made], descriptors[made]);
    }
    if (failure)
        posix_spawn_file_actions_destroy(&actions);
    else
        failure = spawn(pid, program, words, environment, &actions, false);
    while (made)
        close(duplicates[--made]);
    return failure;
}

int process_input(const char *text)
{
    int input = memfd_create("input", MFD_CLOEXEC);
    if (input >= 0 && pwrite(input, text, strlen(text), 0) != (ssize_t)strlen(text)) {
        close(input);
        return -1;
    }
    return input;
}

bool process_output(const char *const *words, char *const *environment, Buffer *output,
                    Error *error)
{
    int ends[2], status = 0;
    pid_t pid;
    if (pipe2(ends, O_CLOEXEC) != 0)
        return error_failed(error, "cannot run %s: %s", words[0], strerror(errno));
    int failure = environment ? process_start(&pid, words[0], words, environment, ends[1]) : ENOMEM;
    close(ends[1]);
    char bytes[4096];
    buffer_add(output, "\n");
    for (ssize_t length; (length = read(ends[0], bytes, sizeof bytes)) > 0;)
        buffer_append(output, bytes, (size_t)length);
    close(ends[0]);
    if (failure)
        return error_input(error, "cannot run %s: %s", words[0], strerror(failure));
    waitpid(pid, &status, 0);
    return (!output->failed || error_memory(error)) &&
           (status == 0 || error_failed(error, "%s failed: %s", words[0], text_trim(output->data)));
}

char **process_environment(const Buffer *values)
{
    size_t inherited = 0, count = 0;
    while (environ[inherited])
        inherited++;
    char **all = values->failed ? NULL : calloc(inherited + values->length + 1, sizeof *all);
    for (char *value = values->data; all && value < values->data + values->length;
         value += strlen(value) + 1)
        all[count++] = value;
    for (size_t i = 0, own = count; all && i < inherited; i++) {
        bool replaced = false;
        for (size_t j = 0; j < own; j++)
            replaced |= strncmp(all[j], environ[i], strcspn(all[j], "=") + 1) == 0;
        all[count] = replaced ? NULL : environ[i];
        count += !replaced;
    }
    return all;
}
