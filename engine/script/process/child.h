/* The user's command as a running process: starting it behind its relay, reading what it prints,
 * and signalling it. */
#ifndef STOKER_SCRIPT_PROCESS_CHILD_H
#define STOKER_SCRIPT_PROCESS_CHILD_H

#include "engine/base/file.h"
#include "engine/script/process/invocation.h"
#include "engine/script/relay.h"

enum { CHILD_LINE_BYTES = 4096 };

/* Is called with each line, or each text that a carriage return ends. `step` is the script's step
 * when it was printed. */
typedef void (*LineListener)(void *context, const char *line, int64_t step);

/* Start from {0}. */
typedef struct Child {
    pid_t relay, group; /* the relay's process, and the script's process group */
    int link, log;
    Path log_path;
    uint64_t generation, offset; /* how far the log has been read */
    RelayNotice notice; /* the latest notice, kept until all that it announces has been read */
    bool has_notice;
    char line[CHILD_LINE_BYTES]; /* the line that is not finished yet */
    size_t line_length;
    bool line_is_redrawn; /* a carriage return came before it */
    double printed_at;    /* by the clock */
    bool is_catching_up;  /* the relay has not answered child_ask_to_catch_up yet */
    bool ended;
    int status; /* as from waitpid */
} Child;

typedef struct ChildSetup {
    const Invocation *invocation;
    const char *run, *folder; /* the run's folder, and the one to run the command in */
    const char *mode;         /* one of those in relay.h */
    Buffer *variables; /* for the agent, as process_environment takes them. PYTHONPATH is added. */
    int counter, listener; /* the descriptors of Agents */
} ChildSetup;

/* Adds the PYTHONPATH that brings the agent into a script. */
void child_add_agent_path(Buffer *variables);
/* If the command cannot be run, the error's kind is the status that a shell would give: 127 or
 * 126. */
bool child_start(Child *child, const ChildSetup *setup, Error *error);
/* In a host that the relay has started: goes on reading the log where the last host stopped. */
bool child_take_over(Child *child, const char *run, uint64_t offset, Error *error);
/* If the script has ended, this tells the relay that no other host is needed. */
void child_close(Child *child);

/* Passes on the lines printed so far, up to a megabyte of them. `before` is called ahead of each
 * stretch of output. Returns whether more are waiting. */
bool child_read(Child *child, void (*before)(void *context), LineListener listener, void *context);
/* Asks the relay to log all that has been printed by now. When `is_catching_up` is false again,
 * child_read has passed it all on. */
void child_ask_to_catch_up(Child *child);
/* Waits up to that long for news from the relay. */
void child_wait(const Child *child, double seconds);
/* Returns the offset in the log of the first line that has not been passed on. */
uint64_t child_lines_read(const Child *child);
/* Whether the script has printed what looks like a question, and nothing since. */
bool child_is_prompting(const Child *child);
/* Types a line on the script's terminal. */
bool child_type(const Child *child, const char *text);
/* Adds text to the script's output. */
void child_print(const Child *child, const char *text);
/* Makes the output go on in that folder, after the run's folder was deleted. */
void child_move_log(const Child *child, const char *run);
/* Signals the script's whole process group. */
void child_signal(const Child *child, int signal);

#endif
