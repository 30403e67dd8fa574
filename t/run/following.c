/* Taking a command out of turn, and following a run whose folder has gone. */
#include <stdlib.h>

#include "engine/run/control/queue.h"
#include "engine/run/list/catalog.h"
#include "t/support/test.h"

static bool is_stop(const Command *command, const void *context)
{
    (void)context;
    return command->kind == COMMAND_STOP;
}

TEST(a_command_that_is_taken_out_of_turn_leaves_the_others_in_order)
{
    static CommandQueue queue = QUEUE_INIT;
    Command command;
    queue.first = QUEUE_LENGTH - 2; /* so that the commands wrap around */
    for (int i = 0; i < 4; i++)
        assert_true(
            queue_post(&queue, &(Command){i == 1 ? COMMAND_STOP : COMMAND_STEPS, .count = i}));
    assert_true(queue_take_if(&queue, &command, is_stop, NULL));
    assert_int_equal(command.count, 1);
    assert_false(queue_take_if(&queue, &command, is_stop, NULL));
    for (int i = 0; i < 3; i++) {
        assert_true(queue_take(&queue, &command, 0));
        assert_int_equal(command.count, i ? i + 1 : 0);
    }
    assert_false(queue_take(&queue, &command, 0));
}

/* This is what a dashboard sees when `rm -r` deletes the lock before the status. */
TEST(a_run_that_was_last_seen_as_lost_is_followed_to_its_new_folder)
{
    setenv("STOKER_RUNS", "runs", 1);
    setenv("XDG_STATE_HOME", path_absolute("state").text, 1);
    RunStatus status = status_fresh("a"), seen = status;
    Path run = {"runs/a"};
    status.state = RUN_RUNNING;
    SUCCEEDS(folder_make(run.text, &error) && status_write(run.text, &status, FILE_ATOMIC, &error));
    assert_true(catalog_follow(&run, &seen));
    assert_int_equal(seen.state, RUN_LOST);

    status.state = RUN_STOPPED;
    SUCCEEDS(file_remove(run.text, &error) && folder_make("runs/a-rescued", &error) &&
             status_write("runs/a-rescued", &status, FILE_ATOMIC, &error));
    assert_true(catalog_follow(&run, &seen));
    assert_string_equal(run.text, "runs/a-rescued");
}

RUN_TESTS(CASE(a_command_that_is_taken_out_of_turn_leaves_the_others_in_order),
          CASE(a_run_that_was_last_seen_as_lost_is_followed_to_its_new_folder))
