/* Templates against Jinja2's renderings, and their bounds. */
#include "engine/template/template.h"
#include "t/support/test.h"

static Rendering rendering;

static bool render(const char *source, const json_t *variables, int64_t now)
{
    Template *template = template_parse(source, &error);
    bool ok = template && template_render(template, variables, now, &rendering, &error);
    template_free(template);
    return ok;
}

/* An expected result with no text means that the rendering must fail. */
static bool agrees(const char *source, const json_t *variables, int64_t now, const json_t *result)
{
    const json_t *wanted = json_object_get(result, "text");
    bool rendered = render(source, variables, now), same = rendered == (wanted != NULL);
    if (same && rendered) {
        json_t *spans = json_array();
        for (size_t i = 0; i < rendering.generated_count; i++)
            json_array_append_new(spans, json_pack("[II]", (json_int_t)rendering.generated[i].start,
                                                   (json_int_t)rendering.generated[i].end));
        same = text_equal(rendering.text, json_to_text(wanted)) &&
               json_equal(spans, json_object_get(result, "generated"));
        json_decref(spans);
    }
    if (!same)
        print_error("%.150s\n  Jinja2: %.400s\n  Stoker: %.400s\n", source,
                    wanted ? json_to_text(wanted) : "fails",
                    rendered ? rendering.text : error.message);
    rendering_free(&rendering);
    return same;
}

TEST(renders_as_jinja2_does)
{
    const char *other = getenv("STOKER_TEST_TEMPLATES");
    json_t *all =
        json_read_file(other ? other : test_source("t/oracle/templates.json").text, &error);
    SUCCEEDS(all);
    size_t i, j, tried = 0, wrong = 0;
    const json_t *one, *result, *sets = json_object_get(all, "variables");
    json_array_foreach (json_object_get(all, "cases"), i, one) {
        json_array_foreach (json_object_get(one, "results"), j, result) {
            wrong += !agrees(json_text_at(one, "source"),
                             json_array_get(sets, (size_t)json_number_at(one, "first") + j),
                             (int64_t)json_number_at(all, "now"), result);
            tried++;
        }
    }
    json_decref(all);
    assert_true(tried > 0);
    assert_int_equal(wrong, 0);
}

TEST(says_where_each_message_came_out)
{
    json_t *variables =
        json_pack("{s[{ss ss} {ss ss} {ss ss} {ss ss}]}", "messages", "role", "user", "content",
                  " user ", "role", "assistant", "content", "old|user\n", "role", "user", "content",
                  "", "role", "assistant", "content", "a\"b");
    SUCCEEDS(
        render("{% for m in messages %}{% set text %}{{ m.content.split('|')[-1] }}{% endset %}"
               "{{ m.role + ':' + (text | tojson if loop.last else text | trim | upper) }};"
               "{% endfor %}{{ messages[0].content }}",
               variables, 0));
    assert_string_equal(rendering.text,
                        "user:USER;assistant:USER;user:;assistant:\"a\\\"b\"; user ");
    const TextSpan wanted[] = {{5, 9}, {20, 24}, {0, 0}, {42, 46}};
    assert_memory_equal(rendering.messages, wanted, sizeof wanted);
    rendering_free(&rendering);
    json_decref(variables);
}

TEST(refuses_what_it_lacks_by_name)
{
    static const char *const cases[][2] = {
        {"a\n{% include 'other' %}", "line 2: the tag \"include\""},
        {"{% import 'other' as x %}", "the tag \"import\""},
        {"{% extends 'other' %}", "the tag \"extends\""},
        {"\n\n{{ 'a' | wordwrap }}", "line 3: the filter \"wordwrap\" is not implemented"},
        {"{{ 'a' is escaped }}", "the test \"escaped\""},
        {"{{ 'a'.zfill(3) }}", "the method \"zfill\""},
        {"{{ lipsum() }}", "the function \"lipsum\""},
        {"{{ ''.__class__.__mro__ }}", "\"__class__\" is undefined"},
        {"{{ '%d' % 1 }}", "formatting with %"},
        {"{{ 'a'.startswith('a', 1) }}", "startswith is not implemented with these arguments"},
        {"{{ 2 ** 64 }}", "over 64 bits"},
        {"{{ 'ß' | upper }}", "U+00DF"},
        {"{% set g = [1] | select %}{{ g | list }}{{ g | list }}", "iterated twice"},
        {"{{ raise_exception('no \x1b[2J') }}", "line 1: no \\x1b[2J"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        FAILS_WITH(render(cases[i][0], NULL, 0), cases[i][1]);
        assert_int_equal(rendering.raised, i + 1 == COUNT_OF(cases));
        rendering_free(&rendering);
    }
}

static void repeat(Buffer *text, const char *piece, size_t times)
{
    for (size_t i = 0; i < times; i++)
        buffer_add(text, piece);
}

TEST(is_bounded_in_steps_memory_depth_and_size)
{
    static const char *const cases[][2] = {
        {"{% set r = range(9999) %}{% for a in r %}{% for b in r %}{% break %}{% endfor %}"
         "{% endfor %}",
         "steps"},
        {"{% set n = namespace(s='x') %}{% for a in range(99) %}{% set n.s = n.s + n.s %}"
         "{% endfor %}",
         "MB of memory"},
        {"{% macro f() %}{{ f() }}{% endmacro %}{{ f() }}", "nests over"},
        {"{% set n = namespace(s=0) %}{% for a in range(999) %}{% set n.s = [n.s] %}{% endfor %}"
         "{{ n.s }}",
         "nests over"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        FAILS_WITH(render(cases[i][0], NULL, 0), cases[i][1]);
    static const char *const deep[] = {"(", "not ", "-", "1 + ", "1 if 0 else "};
    for (size_t i = 0; i < COUNT_OF(deep); i++) {
        Buffer text = {0};
        buffer_add(&text, "{{ ");
        repeat(&text, deep[i], 10000);
        buffer_add(&text, "1");
        repeat(&text, i ? "" : ")", 10000);
        buffer_add(&text, "}}");
        FAILS_WITH(render(text.data, NULL, 0), "nests over");
        repeat(&text, " ", TEMPLATE_MOST_BYTES);
        FAILS_WITH(render(text.data, NULL, 0), "longer than");
        buffer_free(&text);
    }
    rendering_free(&rendering);
}

RUN_TESTS(CASE(renders_as_jinja2_does), CASE(says_where_each_message_came_out),
          CASE(refuses_what_it_lacks_by_name), CASE(is_bounded_in_steps_memory_depth_and_size))
