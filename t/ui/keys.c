/* The table of steering commands, and the keys that come from it. */
#include "ui/keys.h"

#include "t/support/test.h"

TEST(every_command_has_a_whole_row)
{
    for (CommandKind kind = 0; kind < COMMAND_KINDS; kind++) {
        const CommandSpec *spec = command_spec(kind);
        assert_int_equal(command_find(spec->name), kind);
        assert_true(spec->help && *spec->help);
        assert_int_equal(spec->parse != NULL, *spec->usage != '\0');
        assert_int_equal(spec->parse != NULL, spec->takes != NULL);
    }
}

/* A command's keys are looked up first, so one could hide another key without any error. */
TEST(every_key_of_a_run_makes_its_own_request)
{
    size_t checked = 0;
    for (Request request = DO_FIRST_STEERING; request <= DO_POINT; request++) {
        const CommandKey *key = keys_command_key(request);
        const char *name = keys_name(request, IN_RUN);
        for (const char *character = key ? key->characters : ""; *character; character++, checked++)
            assert_int_equal(keys_request(*character, IN_RUN), request);
        if (!key && *name && (!name[1] || name[1] == '/' || name[1] == '-'))
            assert_int_equal(keys_request(*name, IN_RUN), request);
    }
    assert_true(checked >= 13);
    assert_int_equal(keys_request('r', IN_MENU), DO_RESUME);
}

RUN_TESTS(CASE(every_command_has_a_whole_row), CASE(every_key_of_a_run_makes_its_own_request))
