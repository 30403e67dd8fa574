#include "t/support/test.h"

#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "engine/backend/gpu.h"

Error error;
static Path scratch;

/* cmocka 1.1 reports a skipped test as "not ok", which TAP counts as a failure. */
static ssize_t write_tap(void *cookie, const char *text, size_t length)
{
    (void)cookie;
    size_t cut = memmem(text, length, " # SKIP", 7) && memcmp(text, "not ", 4) == 0 ? 4 : 0;
    return write(STDOUT_FILENO, text + cut, length - cut) < 0 ? 0 : (ssize_t)length;
}

static void speak_tap(void)
{
    stdout = fopencookie(NULL, "w", (cookie_io_functions_t){.write = write_tap});
    setvbuf(stdout, NULL, _IOLBF, 0);
    cmocka_set_message_output(CM_OUTPUT_TAP);
}

static int enter(void **state)
{
    (void)state;
    const char *temporary = getenv("TMPDIR");
    scratch = path_join(temporary ? temporary : "/tmp", "stoker-test-XXXXXX");
    return !mkdtemp(scratch.text) || chdir(scratch.text) ||
           setenv("XDG_STATE_HOME", scratch.text, 1) || setenv("STOKER_CACHE", scratch.text, 1) ||
           unsetenv("STOKER_RUNS");
}

static int leave(void **state)
{
    (void)state;
    return !file_remove(scratch.text, &error);
}

int test_run(const TestCase *cases, size_t count)
{
    const char *wanted = getenv("STOKER_TESTS");
    struct CMUnitTest *tests = calloc(count, sizeof *tests);
    size_t chosen = 0;
    for (size_t i = 0; tests && i < count; i++)
        if (!wanted || text_among(wanted, cases[i].slow ? "all|sanitize" : "all|sanitize|quick"))
            tests[chosen++] = cases[i].test;
    speak_tap();
    int failed = !tests || _cmocka_run_group_tests("tests", tests, chosen, enter, leave);
    free(tests);
    return failed;
}

static void require(bool holds, const char *message, const char *file, int line)
{
    if (holds)
        return;
    fprintf(stderr, "# %s:%d: %s\n", file, line, message);
    _fail(file, line);
}

void test_succeeds(bool ok, const char *call, const char *file, int line)
{
    require(ok, ok ? "" : path_format("%s failed: %s", call, error.message).text, file, line);
}

void test_fails(bool ok, const char *words, const char *file, int line)
{
    require(!ok, "the call succeeded", file, line);
    test_contains(error.message, words, file, line);
}

void test_close(double got, double wanted, double tolerance, const char *what, const char *file,
                int line)
{
    bool near = isfinite(wanted) && fabs(got - wanted) <= tolerance * fmax(1, fabs(wanted));
    if (got != wanted && !near)
        require(false, path_format("%s is %.9g, not %.9g", what, got, wanted).text, file, line);
}

void test_contains(const char *text, const char *words, const char *file, int line)
{
    if (!strstr(text, words))
        require(false, path_format("\"%s\" is not in:\n%s", words, text).text, file, line);
}

void test_write(const char *path, const char *text)
{
    SUCCEEDS(folder_make(path_folder(path).text, &error) &&
             file_replace(path, text, strlen(text), FILE_ATOMIC, &error));
}

Path test_source(const char *name)
{
    return path_join(SOURCE_ROOT, name);
}

Path test_data(const char *name)
{
    const char *root = getenv("STOKER_TEST_DATA");
    Path path = path_join(root ? root : "/nonexistent", name);
    if (!path_exists(path.text)) {
        printf("# no %s under STOKER_TEST_DATA\n", name);
        skip();
    }
    return path;
}

Path test_emulation(void)
{
    return path_join(getenv("STOKER_BUILD") ? getenv("STOKER_BUILD") : test_source("build").text,
                     "t/emulation.so");
}

bool test_choose_gpu(void)
{
    setenv("XDG_STATE_HOME", path_absolute(".").text, 1);
    if (!gpu_count(&error))
        setenv("STOKER_CUDA_MODULE", test_emulation().text, 1);
    return gpu_count(&error) > 0;
}
