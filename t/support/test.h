/* What the C tests share. They run under cmocka, in a scratch folder, and print TAP. */
#ifndef STOKER_TEST_H
#define STOKER_TEST_H

#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>

#include <cmocka.h>

#include "engine/base/file.h"
#include "engine/base/text.h"

#define TEST(name) static void name(void **state __attribute__((unused)))
#define RUN_TESTS(...)                                        \
    int main(void)                                            \
    {                                                         \
        const TestCase cases[] = {__VA_ARGS__};               \
        return test_run(cases, sizeof cases / sizeof *cases); \
    }
#define CASE(name)                    \
    {                                 \
        cmocka_unit_test(name), false \
    }
/* `make check` leaves out a slow case. CI runs it, also under the sanitizers. */
#define SLOW(name)                   \
    {                                \
        cmocka_unit_test(name), true \
    }

typedef struct TestCase {
    struct CMUnitTest test;
    bool slow;
} TestCase;

/* These macros are for calls that report a failure through `&error`. */
extern Error error;
#define SUCCEEDS(call) test_succeeds(!!(call), #call, __FILE__, __LINE__)
#define FAILS_WITH(call, words) \
    test_fails((error = (Error){0}, !!(call)), words, __FILE__, __LINE__)
#define CLOSE(got, wanted, tolerance) test_close(got, wanted, tolerance, #got, __FILE__, __LINE__)
#define CONTAINS(text, words) test_contains(text, words, __FILE__, __LINE__)

/* Runs the cases that $STOKER_TESTS picks: quick, or else all of them. */
int test_run(const TestCase *cases, size_t count);
void test_succeeds(bool ok, const char *call, const char *file, int line);
void test_fails(bool ok, const char *words, const char *file, int line);
/* The tolerance is relative, except that it is absolute for values below 1. NaN is close to
 * nothing. */
void test_close(double got, double wanted, double tolerance, const char *what, const char *file,
                int line);
void test_contains(const char *text, const char *words, const char *file, int line);

void test_write(const char *path, const char *text);
/* The path of a file in the source tree. */
Path test_source(const char *name);
/* The path of the GPU module's emulation, which may not have been built. */
Path test_emulation(void);
/* Makes "cuda" mean a real GPU, or else the emulation. Returns false if there is neither. */
bool test_choose_gpu(void);
/* The path of a file under $STOKER_TEST_DATA. Skips the test if the file is missing. */
Path test_data(const char *name);

#endif
