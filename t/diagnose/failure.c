/* A script's cause of failure, from its output and how it ended. The samples have the forms that
 * Python, its libraries and the launchers print. */
#include "engine/script/process/failure.h"

#include <signal.h>
#include <sys/wait.h>

#include "t/support/test.h"

#define HEADING "Traceback (most recent call last):\n"
#define OWN(line) "  File \"/home/me/train.py\", line " #line ", in main\n    work()\n    ^^^^^^\n"
#define LIBRARY "  File \"/v/lib/python3.11/site-packages/torch/x.py\", line 9, in f\n    g()\n"
#define LAUNCHER HEADING "  File \"/v/bin/torchrun\", line 8, in <module>\n    main()\n" LIBRARY
#define TORCHRUN(ranks)                                                                      \
    "E0101 10:00:00.1 7 torch/distributed/elastic/api.py:1] failed (exitcode: 1)\n" LAUNCHER \
    "torch.distributed.elastic.multiprocessing.errors.ChildFailedError: \n=======\n"         \
    "train.py FAILED\n-------\n" ranks "=======\n"
#define RANK(rank, code) \
    "[0]:\n  rank      : " #rank " (local_rank: " #rank ")\n  exitcode  : " #code " (pid: 70)\n"
#define LOST_PEER \
    "[rank0]: " HEADING "[rank0]: " LIBRARY "[rank0]: RuntimeError: Connection closed by peer\n"
#define CAUSED "\nThe above exception was the direct cause of the following exception:\n\n"
#define EXITED(status) W_EXITCODE(status, 0)
#define STATUS_1 "the script exited with status 1: "
#define OUT_OF_MEMORY "SIGKILL, which may be from the kernel's out-of-memory killer"

static void expect(const char *output, int wait_status, const char *expected)
{
    test_write("output.log", output);
    failure_describe("output.log", 0, wait_status, &error);
    assert_string_equal(error.message, expected);
}

TEST(an_exception_from_before_a_resume_is_not_blamed)
{
    test_write("output.log", HEADING LIBRARY "KeyError: 'lr'\nout of patience\n");
    failure_describe("output.log", strlen(HEADING LIBRARY "KeyError: 'lr'\n"), EXITED(1), &error);
    assert_string_equal(error.message, STATUS_1 "out of patience");
}

TEST(an_exception_is_named_with_the_users_own_line)
{
    expect("epoch 1\n" HEADING OWN(3) OWN(12) LIBRARY "KeyError: 'a'\n", EXITED(1),
           STATUS_1 "KeyError: 'a' (train.py, line 12)");
    expect(HEADING OWN(3) "AssertionError\nbye\nwandb: Find logs at: ./wandb\n", EXITED(1),
           STATUS_1 "AssertionError (train.py, line 3)");
    expect("  File \"/home/me/net.py\", line 1\n    def f(:\n          ^\nSyntaxError: no\n",
           EXITED(1), STATUS_1 "SyntaxError: no (net.py, line 1)");
    expect("\033[35m" HEADING OWN(3) "\033[1;35mValueError\033[0m: \033[35mno\033[0m\r\n",
           EXITED(1), STATUS_1 "ValueError: no (train.py, line 3)");
    expect("╭─ Traceback (most recent call last) ─╮\n│ /me/a.py:2 in m │\n╰──╯\n"
           "ValueError: a long \nmessage\n",
           EXITED(1), STATUS_1 "ValueError: a long message (a.py, line 2)");
}

TEST(a_message_of_several_lines_is_joined)
{
    expect(HEADING OWN(5) "RuntimeError: in Net:\n\tMissing: a.\n\tUnexpected: b.\nbye\n",
           EXITED(1),
           STATUS_1 "RuntimeError: in Net: Missing: a. Unexpected: b. (train.py, line 5)");
    expect(HEADING OWN(5) "ImportError: \nThis needs PyTorch.\n", EXITED(1),
           STATUS_1 "ImportError: This needs PyTorch. (train.py, line 5)");
}

TEST(a_chain_gives_its_last_exception_and_its_first)
{
    expect(HEADING OWN(2) "OSError: no net\n" CAUSED HEADING LIBRARY
                          "KeyError: 1\n" CAUSED HEADING OWN(4) "ValueError: no model\n",
           EXITED(1), STATUS_1 "ValueError: no model (train.py, line 4), after OSError: no net");
    expect(HEADING OWN(5) LIBRARY "KeyError: Caught KeyError in DataLoader worker process 0.\n"
                                  "Original " HEADING LIBRARY OWN(4) "KeyError: 'image'\n",
           EXITED(1), STATUS_1 "KeyError: 'image' (train.py, line 4)");
}

TEST(an_exception_that_did_not_end_the_script_is_not_blamed)
{
    expect(HEADING OWN(
               3) "KeyError: 'a'\nException ignored in: <function Pool.__del__>\n" HEADING LIBRARY
                  "OSError: closed\n",
           EXITED(1), STATUS_1 "KeyError: 'a' (train.py, line 3)");
    expect(HEADING OWN(3) "OSError: retrying\n1\n2\n3\n4\n5\nno data\n", EXITED(3),
           "the script exited with status 3: no data");
    expect(HEADING OWN(3) "OSError: retrying\n1\n2\n3\n4\n5\nno data\n", EXITED(1),
           STATUS_1 "OSError: retrying (train.py, line 3); its last line was: no data");
}

TEST(a_launchers_exception_gives_way_to_the_scripts)
{
    expect("[rank1]: " HEADING "[rank0]: " HEADING "[rank1]:   File \"train.py\", line 6, in f\n"
           "[rank1]: ValueError: bad shape\n" LOST_PEER TORCHRUN(RANK(1, 1) RANK(0, 1)),
           EXITED(1), "rank 1 of " STATUS_1 "ValueError: bad shape (train.py, line 6)");
    expect(LOST_PEER TORCHRUN(RANK(0, -15) RANK(1, -9)), EXITED(1),
           "rank 1 of the script was ended by " OUT_OF_MEMORY);
    expect("no data\n" TORCHRUN(RANK(0, -15) RANK(1, 3)), EXITED(1),
           "rank 1 of the script exited with status 3: no data");
    expect(HEADING OWN(7) "KeyError: 'a'\n" LAUNCHER
                          "subprocess.CalledProcessError: Command 'x' returned non-zero exit "
                          "status 1.\n",
           EXITED(1), STATUS_1 "KeyError: 'a' (train.py, line 7)");
    expect(LAUNCHER "subprocess.CalledProcessError: Command 'x' died with <Signals.SIGKILL: 9>.\n",
           EXITED(1), "the script was ended by " OUT_OF_MEMORY);
}

TEST(a_usage_error_is_called_so)
{
    const char *expected = "the script exited with status 2: usage error: no such option";
    expect("usage: a.py [-h]\n   [--lr LR]\na.py: error: no such option\n", EXITED(2), expected);
    expect("Usage: a.py [OPTIONS]\nTry 'a.py --help'.\n\nError: no such option\n", EXITED(2),
           expected);
    expect("Usage: a.py\n╭─ Error ──╮\n│ no such  │\n│ option   │\n╰──────────╯\n", EXITED(2),
           expected);
    expect("ERROR: no such option\nUsage: a.py <flags>\n", EXITED(2), expected);
    expect("FATAL Flags parsing error: no such option\nPass --helpshort.\n", EXITED(2), expected);
    expect("test error: 0.25\n", EXITED(2), "the script exited with status 2: test error: 0.25");
}

TEST(a_signal_is_named_and_the_last_line_is_not_blamed)
{
    expect("epoch 3\n", SIGKILL, "the script was ended by " OUT_OF_MEMORY);
    expect("epoch 3\nKilled\n", EXITED(137),
           "the script exited with status 137, a shell's sign that its command was ended "
           "by " OUT_OF_MEMORY);
    expect(
        "Fatal Python error: Segmentation fault\n\nCurrent thread 0x1 (most recent call first):\n"
        "  File \"/me/a.py\", line 4 in f\n  File \"/me/a.py\", line 9 in <module>\n",
        SIGSEGV,
        "the script was ended by SIGSEGV, which is a crash in compiled code: Fatal Python "
        "error: Segmentation fault (a.py, line 4)");
    expect("", EXITED(255), "the script exited with status 255");
}

RUN_TESTS(CASE(an_exception_is_named_with_the_users_own_line),
          CASE(an_exception_from_before_a_resume_is_not_blamed),
          CASE(a_message_of_several_lines_is_joined),
          CASE(a_chain_gives_its_last_exception_and_its_first),
          CASE(an_exception_that_did_not_end_the_script_is_not_blamed),
          CASE(a_launchers_exception_gives_way_to_the_scripts), CASE(a_usage_error_is_called_so),
          CASE(a_signal_is_named_and_the_last_line_is_not_blamed))
