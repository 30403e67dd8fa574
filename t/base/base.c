/* Text, numbers, checksums, random numbers and the machine. */
#include <sched.h>

#include "engine/base/crc32c.h"
#include "engine/base/machine.h"
#include "engine/base/number.h"
#include "engine/base/random.h"
#include "src/logout.h"
#include "t/support/test.h"

TEST(control_codes_are_spelt_out)
{
    char out[64];
    text_printable(out, sizeof out, "a\033[31m\x9b\xc2\x9b\xff é\n");
    assert_string_equal(out, "a\\x1b[31m\\x9b\\x9b\\xff é\\n");
}

TEST(a_cut_never_splits_a_character)
{
    char out[6];
    TEXT_COPY(out, "ab日本");
    assert_string_equal(out, "ab日");
    TEXT_COPY(out, "abc日本");
    assert_string_equal(out, "abc");
}

TEST(numbers_are_read_strictly_and_written_exactly)
{
    static const char *const refused[] = {"", "1x", "nan", "inf", "0x10", "1e999", "--1"};
    double value;
    for (size_t i = 0; i < COUNT_OF(refused); i++)
        assert_false(number_parse(refused[i], &value));
    for (uint64_t i = 0; i < 1000; i++) {
        double x = exp(40 * random_normal(1, i));
        assert_true(number_parse(number_exact(x).text, &value) && value == x);
    }
    assert_string_equal(number_exact_float(0.001F).text, "0.001");
    assert_string_equal(number_count(22.7e6).text, "22.7M");
    assert_string_equal(number_duration(7389).text, "2:03:09");
}

TEST(crc32c_gives_the_published_check_value)
{
    assert_int_equal(crc32c(0, "123456789", 9), 0xE3069283);
    assert_int_equal(crc32c_portable(crc32c_portable(0, "1234", 4), "56789", 5), 0xE3069283);
}

TEST(a_permutation_takes_each_item_once)
{
    for (uint64_t count = 1; count < 300; count += 7) {
        bool seen[300] = {0};
        for (uint64_t i = 0; i < count; i++) {
            uint64_t item = random_permuted(count, i, count);
            assert_true(item < count && !seen[item]);
            seen[item] = true;
        }
    }
}

TEST(normal_numbers_have_mean_0_and_variance_1)
{
    enum { COUNT = 100000 };
    double sum = 0, squares = 0;
    for (uint64_t i = 0; i < COUNT; i++) {
        double x = random_normal(5, i);
        sum += x;
        squares += x * x;
    }
    CLOSE(sum / COUNT, 0, 0.01);
    CLOSE(squares / COUNT, 1, 0.02);
}

TEST(the_tightest_cgroup_quota_counts)
{
    test_write("v2", "0::/a/b\n");
    test_write("cgroup/a/cpu.max", "250000 100000\n");
    test_write("cgroup/a/b/cpu.max", "max 100000\n");
    CLOSE(machine_cpu_quota("v2", "cgroup"), 2.5, 0);
    test_write("v1", "5:memory:/x\n4:cpu,cpuacct:/x\n");
    test_write("cgroup/cpu,cpuacct/x/cpu.cfs_quota_us", "400000\n");
    test_write("cgroup/cpu,cpuacct/x/cpu.cfs_period_us", "100000\n");
    CLOSE(machine_cpu_quota("v1", "cgroup"), 4, 0);
    CLOSE(machine_cpu_quota("absent", "cgroup"), INFINITY, 0);
}

TEST(the_affinity_mask_counts)
{
    cpu_set_t before, one;
    sched_getaffinity(0, sizeof before, &before);
    CPU_ZERO(&one);
    CPU_SET(sched_getcpu(), &one);
    assert_int_equal(sched_setaffinity(0, sizeof one, &one), 0);
    assert_int_equal(machine_processors(), 1);
    sched_setaffinity(0, sizeof before, &before);
}

TEST(logind_says_whose_processes_it_kills)
{
    assert_false(logout_kills_processes(".", "someone"));
    test_write("etc/systemd/logind.conf", "[Login]\n#KillUserProcesses=no\n");
    assert_false(logout_kills_processes(".", "someone"));
    test_write("etc/systemd/logind.conf.d/10.conf", "[Login]\nKillUserProcesses = yes\n");
    assert_true(logout_kills_processes(".", "someone"));
    assert_false(logout_kills_processes(".", "root"));
    test_write("etc/systemd/logind.conf.d/20.conf", "KillExcludeUsers=root someone\n");
    assert_false(logout_kills_processes(".", "someone"));
}

RUN_TESTS(CASE(control_codes_are_spelt_out), CASE(a_cut_never_splits_a_character),
          CASE(numbers_are_read_strictly_and_written_exactly),
          CASE(crc32c_gives_the_published_check_value), CASE(a_permutation_takes_each_item_once),
          CASE(normal_numbers_have_mean_0_and_variance_1), CASE(the_tightest_cgroup_quota_counts),
          CASE(the_affinity_mask_counts), CASE(logind_says_whose_processes_it_kills))
