/* A libFuzzer target: the input is a chat template. See run.sh. */
#include <stdlib.h>
#include <string.h>

#include "engine/template/template.h"

static const char VARIABLES[] =
    "{\"messages\": [{\"role\": \"system\", \"content\": \" é \"},"
    " {\"role\": \"user\", \"content\": \"a</think>\\n书\"},"
    " {\"role\": \"assistant\", \"content\": \"b\", \"tool_calls\": [{\"function\": {\"x\": 1}}]}],"
    " \"n\": null, \"d\": {\"b\": 1, \"a\": [1.5, \"é\"]}, \"s\": \" a,b  c\", \"xs\": [3, 1, 2],"
    " \"t\": [{\"type\": \"function\"}], \"tools\": null, \"add_generation_prompt\": true}";

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t length);

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t length)
{
    char *source = strndup((const char *)bytes, length);
    json_t *variables = json_loads(VARIABLES, 0, NULL);
    Error error;
    Rendering rendering = {0};
    Template *template = template_parse(source, &error);
    if (template && template_render(template, variables, 0, &rendering, &error)) {
        /* The tokenizer is promised UTF-8. */
        json_t *text = json_stringn(rendering.text, rendering.length);
        if (!text || rendering.text[rendering.length] ||
            rendering.messages[2].end > rendering.length)
            abort();
        json_decref(text);
    }
    rendering_free(&rendering);
    template_free(template);
    json_decref(variables);
    free(source);
    return 0;
}
