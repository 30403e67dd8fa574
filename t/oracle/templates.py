"""Writes templates.json: what Jinja2, as Transformers sets it up, makes of small templates.

usage: python t/oracle/templates.py > t/oracle/templates.json

Given files, it renders those in their place, each on every conversation below:

    python t/oracle/templates.py MODELS/*/chat_template.jinja > real.json
    STOKER_TEST_TEMPLATES=$PWD/real.json build/t/template/render.t
"""

import json
import sys
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from transformers.utils.chat_template_utils import _compile_jinja_template, _render_with_assistant_indices

NOW = datetime(2024, 3, 5, 7, 8, 9, tzinfo=UTC)


def turns(*contents: str) -> list[dict[str, Any]]:
    return [{"role": ("user", "assistant")[i % 2], "content": content} for i, content in enumerate(contents)]


SYSTEM = {"role": "system", "content": " Be brief. "}
ARGUMENTS = {"city": "Zürich", "days": 2, "exact": True, "scale": 0.5, "tags": ["a", None]}
CALL = {"id": "abcdefghi", "type": "function", "function": {"name": "weather", "arguments": ARGUMENTS}}
PROPERTIES = {
    "city": {"type": "string", "description": 'A "town"', "enum": ["Zürich", "Bern"]},
    "tags": {"type": "array", "items": {"type": "string"}, "description": "Any"},
}
PARAMETERS = {"type": "object", "properties": PROPERTIES, "required": ["city"]}
TOOLS = [{"type": "function", "function": {"name": "weather", "description": "Looks <up>", "parameters": PARAMETERS}}]
TOOL_TURNS = [
    {"role": "assistant", "content": "", "tool_calls": [CALL]},
    {"role": "tool", "content": "12 °C", "name": "weather", "tool_call_id": "abcdefghi"},
    {"role": "assistant", "content": "Mild."},
]
CONVERSATIONS: list[dict[str, Any]] = [
    {"messages": [SYSTEM, *turns("Who's 书? ", '\n"I" am.\u2003', "Again", "<think>\nhm\n</think>\n\nYes")]},
    {"messages": turns("Hi"), "add_generation_prompt": True},
    {"messages": turns("Hi", "Hello")},
    {"messages": turns("a", "<think>\nb\n</think>\n\nc", "d"), "add_generation_prompt": True, "enable_thinking": False},
    {"messages": [SYSTEM, *turns("Weather?"), *TOOL_TURNS], "tools": TOOLS},
    {"messages": turns("a") + turns("b")},
]
USUAL = {"tools": None, "documents": None, "add_generation_prompt": False, "bos_token": "<s>", "eos_token": "</s>"}
VALUES = {"n": None, "d": {"b": 1, "a": [1.5, "é\n'"], "items": 3}, "s": " a,b  c\u00a0", "xs": [3, 1, 2], "t": TOOLS}

# Each is printed by itself. Those that Python fails on must fail.
EXPRESSIONS = r"""
1 + 2 * 3 - 4 / 8, 2 ** 3 ** 2, -2 ** 2, 7 // -2, -7 % 3, 2 ** -1, true + 1, 1 ~ 2 * 3, - 3 | abs, +xs[0]
1.0, 1e15, 1e16, 1e-4, 1.5e-5, 0.1 + 0.2, 123456.789, -0.0, 1e3, 9007199254740993 == 9007199254740992.0
1 // 0
'a' + 1
'a' + n
'a' + missing
'a' 'b' "c", 'ab' * 2, 2 * [1], [1] + [2], (1,) + (), 'a' * -1, missing ~ n ~ true
'\n\t\x41\u00e9\U0001F600\101\q\\\'', "it's", '"\'', '\u200b\x7f\xa0\0'
1 < 2 < 3, 1 < 3 < 2, 1 == 1.0 == true, 'a' < 'b' <= 'b', [1, 2] < [1, 3], [1] == (1,), d == d, n != missing
1 < 'a'
'a' in s, 'z' not in s, 1 in xs, 'b' in d, 1 in missing, not 1 in xs, '' in '', missing == missing
1 in s
1 in n
0 or '' or n, 1 and 'x', [] and 1, not [], not missing, (1 if n), 1 if n else 2 if 0 else 3, {} or ()
d.b, d['a'][0], d.a.1, d['items'], d.zz, n.x, n[0], xs[5], xs[-1], xs['a'], s[1], 'é书'[-1], xs.x
missing.x
d.zz.y
missing[0]
xs[1:], xs[:-1], xs[::-1], xs[5:], xs[-9:9:2], xs[2:0:-1], 'aé书b'[1:3], s[::-2], (1, 2)[1:], xs[n:n]
xs[::0]
{'a': {'b': [1, (2,), ()]}, 2: n, 'a': true}, {'x': {'y': 1}}, [missing]
s.strip(), s.lstrip(), s.rstrip(), 'xxaxy'.strip('xy'), '\n a\n'.strip('\n'), 'é书é'.rstrip('é'), '\x1c\u2028a'.strip()
s.split(), s.split(','), s.split(' '), s.split(n, 1), 'a::b::c'.split('::', 1), ''.split(), ''.split(',')
s.split('')
s.startswith(' a'), s.endswith(('x', '\xa0')), s.startswith(s + 'x'), s.removeprefix(' a'), s.removesuffix('z')
s.replace(' ', '__'), s.replace(' ', '', 2), '-'.join(['a', 'b']), 'é书b'.find('b'), s.find('z'), s.count(' ')
'-'.join(xs)
'Éa bC-d'.lower(), 'éa'.upper(), 'éA b'.capitalize(), "it's a-b".title(), 'a\r\nb\n\nc\u2028d\n'.splitlines()
d.keys() | list, d.values() | list, d.items() | list, d.get('b'), d.get('z'), d.get('z', 5), d.items() | length
xs.append(1)
s | trim, n | trim, missing | trim, 'xax' | trim('x'), s | length, d | count, missing | length, xs | string
1 | safe ~ '<', ('<' + '>' | safe | trim + '&"') ~ '', 2 | float, '1.5' | float, dict(a=1, **d)
n | length
d | tojson, d | tojson(indent=2), d | tojson(sort_keys=true, separators=(',', ':')), [[], {}] | tojson(indent=0)
'é😀"\\\x01\x08\x7f</' | tojson, 'é😀\x7f' | tojson(ensure_ascii=true), {1: n, true: (1,), n: 2} | tojson
t | tojson(indent=4)
missing | tojson
missing | default('x'), n | default('x'), '' | d('x', true), missing | default, 0 | default(n, boolean=true)
'aB cD' | lower, 'aB' | upper, 'aB cD' | capitalize, "it's (a-b)" | title, 121 | replace(1, 'x', 1)
'a\n\nb\n' | indent, 'a\n\nb' | indent(2, true), 'a\n\nb' | indent('>', blank=true), '' | indent(first=true)
' 12 ' | int, '-2.9' | int, 2.9 | int, 'x' | int, 'x' | int(7), n | int, true | int, -2.5 | abs
xs | first, xs | last, [] | first, 'ab' | list, 'aé' | reverse, xs | reverse | list, d | list, d | first
xs | join, xs | join(', '), t | join(attribute='function.name'), xs | sum, d | items | list, missing | items | list
xs | sort, xs | sort(reverse=true), ['b', 'A', 'a', 'B'] | sort, d | dictsort, {'a': 2, 'b': 1} | dictsort(by='value')
xs | min, xs | max, ['a', 'B', 'b'] | max, [] | max, ['a', 'A', 1, 1.0] | unique | list
t | map(attribute='function.name') | list, ['a '] | map('trim') | list, t | map(attribute='z', default=1) | list
xs | select('odd') | list, xs | reject('>', 1) | list, [0, 1] | select | list, n | select | list
t | selectattr('type', 'equalto', 'function') | list | length, t | rejectattr('z', 'undefined') | list
'yes' if [] | select else 'no', t | selectattr('z') | first, xs | select('in', [1, 2]) | join
xs | select | length
missing is defined, n is none, n is not none, s is string, d is mapping, true is boolean, true is integer, 1.0 is float
true is number, d is sequence, missing is sequence, s is iterable, 1 is iterable, n is iterable, missing is iterable
true is true, 1 is true, false is false, 3 is odd, 3 is even, 6 is divisibleby 3, 1 is in xs, 2 is ge(2)
n is sameas none, range is callable, s is callable, s.strip is defined, not n is none, d.items is mapping, 1 is eq 1
range(3) | list, range(1, 7, 2) | list, range(3, -1, -1) | list, range(0) | length, dict(d, b=2)
range(100001) | length
namespace(a=1).a, namespace({'b': 2}).b, namespace().c is defined, strftime_now('%d %b %Y, %A %-d %H:%M:%S %%')
raise_exception('No ' ~ 1)
"""
TEMPLATES = [
    "a\n  {% if true %}\n  b\n  {% endif %}\nc\n\n",
    "  {# note #}\n a {# note #}\n\t{#- note -#} \n b  {{ 1 }}\n  {{ 2 }}\n",
    "a \n {%- if true -%} \n b \n {%+ if true +%}\n c {{- 1 -}} \u2003d{% endif %}  {% endif %}\r\ne\rf { } }} %}",
    "{% if true %}\n  {% if true %}x{% endif %}\n\n  {% endif %} {{+ '%}' ~ '}}' }}{{ {'a': {'b': 1}} }}",
    " {% raw %}\n{{ a }}\n {% endraw %}\n {%- raw -%} \n{% b %} {%- endraw %}c",
    "{% for x in xs %}{{ loop.index }}{{ loop.index0 }}{{ loop.revindex }}{{ loop.revindex0 }}{{ loop.first }}"
    "{{ loop.last }}{{ loop.length }}{{ loop.previtem }}{{ loop['nextitem'] }};{% endfor %}{{ loop }}{{ x }}",
    "{% for x in xs if x > 1 %}{{ loop.length }}{{ x }}{% endfor %}{% for x in missing %}a{% else %}b{% endfor %}",
    "{% for k, v in d.items() %}{{ k }}={{ v }}{% endfor %}{% for a, (b, c) in [(1, 'xy')] %}{{ c }}{% endfor %}",
    "{% for x in xs %}{% for y in xs %}{% if y == 1 %}{% break %}{% endif %}{{ y }}{% endfor %}"
    "{% if x == 1 %}{% continue %}{% endif %}{{ loop.index }}{% endfor %}",
    "{% for x in xs %}{% break %}{% else %}never ended{% endfor %}",
    "{% set a = 1 %}{% for x in xs %}{{ a }}{% set a = a + x %}{{ a }}{% endfor %}{{ a }}"
    "{% if true %}{% set a = 7 %}{% endif %}{{ a }}{% set xs = xs[1:] %}{{ xs }}{% set p, q = 1, 2 %}{{ q }}",
    "{% set ns = namespace(sum=0) %}{% for x in xs %}{% set ns.sum = ns.sum + x %}{% endfor %}{{ ns.sum }}",
    "{% set a %} x{{ 1 }}{% set b = 1 %} {% endset %}[{{ a }}{{ b }}]{% set c | trim | upper %} y {% endset %}{{ c }}"
    "{% filter upper %}z{% endfilter %}",
    "{% macro f(a, b=a + 1, c=n) %}{{ a }}{{ b }}{{ c }}{{ late }}{{ x }}{% endmacro %}{% set late = '!' %}"
    "{% for x in [1] %}{{ f(1) }}{{ f(1, c=3) | length }}{% endfor %}",
    "{% macro down(k) %}{{ k }}{% if k %}{{ down(k - 1) }}{% endif %}{% endmacro %}{{ down(12) }}",
    "{% if n %}a{% elif 0 %}b{% elif xs %}c{% else %}d{% endif %}{% if 0 %}{{ 1 | wordwrap }}{% else %}e{% endif %}",
    "é{% generation %}书{% set a = 1 %}{% endgeneration %}{{ a }}b{% generation %}\n c {% endgeneration %}",
    "{% macro f(a) %}{% endmacro %}{{ f(1, 2) }}",
    "{% for a, b in [1] %}{% endfor %}",
    "{% for x in n %}{% endfor %}",
    "{% set d.b = 2 %}",
    *["{% if 1 %}", "{% endif %}", "{% break %}", "{{ 1 +", "{{ 'a }}", "{{ (1 }}", "{{ }}", "{# a", "{{ 1 2 }}"],
]
# A chat template with the habits of several real ones, for every conversation.
CHAT = r"""{{- bos_token }}
{%- set state = namespace(asked=messages | length, system='') %}
{%- for message in messages[::-1] %}
    {%- if message.role == 'user' %}
        {%- set state.asked = messages | length - loop.index %}
        {%- break %}
    {%- endif %}
{%- endfor %}
{%- if messages[0]['role'] == 'system' %}
    {%- set state.system = messages[0]['content'] | trim + '\n' %}
    {%- set messages = messages[1:] %}
{%- endif %}
{%- if tools is not none %}
    {{- tools | map('tojson') | join('\n') }}
{%- endif %}
{% for message in messages %}
    {% if not loop.first and loop.previtem.role == message.role == 'user' %}
        {{ raise_exception('Turns must alternate') }}
    {% endif %}
    {% set said = message.content.split('</think>')[-1] %}
<{{ message.role }}>{{ state.system if loop.last }}
    {% generation %}{{ (message.content if loop.index > state.asked else said).lstrip('\n') }}{% endgeneration %}
    {% for call in message.tool_calls | default([]) %}{{ call.function.arguments | tojson }}{% endfor %}
    {{- eos_token }}
{% endfor %}
{% if add_generation_prompt %}<assistant>{{ '<think></think>' if enable_thinking is false }}{% endif %}
"""


def render(source: str, variables: dict[str, Any]) -> dict[str, Any]:
    """The text and the bytes of its generation blocks; no text if it fails."""
    given = {"messages": [], **USUAL, **variables, "strftime_now": NOW.strftime}
    try:
        text, spans = _render_with_assistant_indices(_compile_jinja_template(source), **given)
    except Exception:
        return {}
    return {"text": text, "generated": [[len(text[:place].encode()) for place in span] for span in spans]}


def main() -> None:
    sets = [{**USUAL, **variables} for variables in [VALUES, *CONVERSATIONS]]
    chats = [Path(name).read_text() for name in sys.argv[1:]]
    small = ["{{ " + line + " }}" for line in EXPRESSIONS.strip().split("\n")] + TEMPLATES
    cases = [{"source": source, "results": [render(source, VALUES)], "first": 0} for source in small if not chats]
    for source in chats or [CHAT]:
        cases.append({"source": source, "results": [render(source, each) for each in CONVERSATIONS], "first": 1})
    lines = ",\n".join(json.dumps(case) for case in cases)
    print(f'{{"now": {int(NOW.timestamp())}, "variables": {json.dumps(sets)}, "cases": [\n{lines}\n]}}')


if __name__ == "__main__":
    main()
