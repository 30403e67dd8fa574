#include "engine/formats/onnx.h"

#include <stdlib.h>

#include "engine/base/file.h"
#include "engine/base/number.h"
#include "engine/formats/onnx.pb-c.h"

enum {
    IR_VERSION = 9,
    OPERATOR_SET = 20,
    ML_OPERATOR_SET = 2,
    MOST_ATTRIBUTES = 4,
    MOST_OUTPUTS = 2
};
enum { OF_FLOAT = 1, OF_INT, OF_STRING, OF_GRAPH = 5, OF_FLOATS, OF_INTS, OF_STRINGS };
#define ML_DOMAIN "ai.onnx.ml"
#define INNER_PREFIX "stoker/"

struct Onnx {
    Arena arena;
    Buffer nodes, constants, inputs, outputs; /* pointers to their messages */
    Onnx__Node *latest;
    Buffer description;
    Dictionary ports; /* the names of inputs and outputs */
    Label clash;      /* a name that was used twice */
    size_t values;
    bool failed;
};

Onnx *onnx_new(Error *error)
{
    return memory_array(1, sizeof(Onnx), error);
}

void onnx_free(Onnx *onnx)
{
    if (!onnx)
        return;
    Buffer *buffers[] = {&onnx->nodes, &onnx->constants, &onnx->inputs, &onnx->outputs,
                         &onnx->description};
    for (size_t i = 0; i < COUNT_OF(buffers); i++)
        buffer_free(buffers[i]);
    dictionary_free(&onnx->ports);
    arena_free(&onnx->arena);
    free(onnx);
}

void onnx_fail(Onnx *onnx)
{
    onnx->failed = true;
}

void *onnx_scratch(Onnx *onnx, size_t count, size_t size)
{
    void *memory = arena_alloc(&onnx->arena, MAX(count, 1), size);
    onnx->failed |= !memory;
    return memory;
}

static void *keep(Onnx *onnx, const void *bytes, size_t length)
{
    void *copy = onnx_scratch(onnx, length, 1);
    return copy && length ? memcpy(copy, bytes, length) : copy;
}

static char *keep_text(Onnx *onnx, const char *text)
{
    return keep(onnx, text, strlen(text) + 1);
}

static char **keep_texts(Onnx *onnx, const char *const *texts, size_t count)
{
    char **copies = onnx_scratch(onnx, count, sizeof *copies);
    for (size_t i = 0; copies && i < count; i++)
        copies[i] = keep_text(onnx, texts[i]);
    return copies;
}

static void *add_to(Onnx *onnx, Buffer *list, const void *message, size_t size)
{
    void *copy = keep(onnx, message, size);
    buffer_append(list, &copy, sizeof copy);
    onnx->failed |= list->failed;
    return copy;
}

static char *new_name(Onnx *onnx)
{
    return keep_text(onnx, text_label(INNER_PREFIX "%zu", ++onnx->values).text);
}

void onnx_describe(Onnx *onnx, const char *format, ...)
{
    char raw[1024], printable[1024];
    va_list arguments;
    va_start(arguments, format);
    text_vformat(raw, sizeof raw, format, arguments);
    va_end(arguments);
    text_printable(printable, sizeof printable, raw);
    buffer_printf(&onnx->description, "%s\n", printable);
}

static Onnx__Port *new_port(Onnx *onnx, const char *name, OnnxType type, size_t columns,
                            const char *meaning)
{
    struct {
        Onnx__Dimension sizes[2], *pointers[2];
        Onnx__Shape shape;
        Onnx__TensorType tensor;
        Onnx__Type type;
    } *p = onnx_scratch(onnx, 1, sizeof *p);
    if (!p)
        return NULL;
    for (size_t i = 0; i < 2; i++)
        onnx__dimension__init(p->pointers[i] = &p->sizes[i]);
    p->sizes[0].dim_param = "rows";
    p->sizes[1].has_dim_value = true;
    p->sizes[1].dim_value = (int64_t)columns;
    p->shape = (Onnx__Shape){PROTOBUF_C_MESSAGE_INIT(&onnx__shape__descriptor), 2, p->pointers};
    p->tensor = (Onnx__TensorType){PROTOBUF_C_MESSAGE_INIT(&onnx__tensor_type__descriptor),
                                   (int32_t)type, &p->shape};
    p->type = (Onnx__Type){PROTOBUF_C_MESSAGE_INIT(&onnx__type__descriptor), &p->tensor};
    Onnx__Port port = {PROTOBUF_C_MESSAGE_INIT(&onnx__port__descriptor), keep_text(onnx, name),
                       &p->type, keep_text(onnx, meaning)};
    return keep(onnx, &port, sizeof port);
}

static char *add_port(Onnx *onnx, Buffer *list, const char *name, OnnxType type, size_t columns,
                      const char *meaning)
{
    Onnx__Port *port = new_port(onnx, name, type, columns, meaning);
    if (!port)
        return NULL;
    size_t known = onnx->ports.count;
    if (dictionary_add(&onnx->ports, name) < known || text_starts_with(name, INNER_PREFIX))
        onnx->clash = text_excerpt(name);
    add_to(onnx, list, port, sizeof *port);
    onnx_describe(onnx, "%s %s: %s", list == &onnx->inputs ? "Input" : "Output", name, meaning);
    return port->name;
}

OnnxValue onnx_input(Onnx *onnx, const char *name, OnnxType type, const char *meaning)
{
    return add_port(onnx, &onnx->inputs, name, type, 1, meaning);
}

void onnx_output(Onnx *onnx, const char *name, OnnxValue value, OnnxType type, size_t columns,
                 const char *meaning)
{
    if (ONNX(onnx, "Identity", value))
        onnx->latest->output[0] = add_port(onnx, &onnx->outputs, name, type, columns, meaning);
}

static OnnxValue add_constant(Onnx *onnx, OnnxType type, const int64_t *shape, size_t rank,
                              size_t count, const void *values)
{
    Onnx__Tensor tensor = ONNX__TENSOR__INIT;
    tensor.name = new_name(onnx);
    tensor.data_type = (int32_t)type;
    tensor.n_dims = rank;
    tensor.dims = keep(onnx, shape, rank * sizeof *shape);
    if (type == ONNX_STRING) {
        tensor.n_string_data = count;
        tensor.string_data = keep_texts(onnx, values, count);
    } else {
        size_t bytes = count * (type == ONNX_FLOAT ? sizeof(float) : sizeof(double));
        tensor.has_raw_data = true;
        tensor.raw_data = (ProtobufCBinaryData){bytes, keep(onnx, values, bytes)};
    }
    return add_to(onnx, &onnx->constants, &tensor, sizeof tensor) ? tensor.name : NULL;
}

OnnxValue onnx_constant(Onnx *onnx, OnnxType type, size_t rows, size_t columns, const void *values)
{
    const int64_t shape[] = {(int64_t)rows, (int64_t)columns};
    return onnx->failed ? NULL
                        : add_constant(onnx, type, shape + !rows, rows ? 2 : 1,
                                       MAX(rows, 1) * columns, values);
}

OnnxValue onnx_float(Onnx *onnx, double value)
{
    return add_constant(onnx, ONNX_FLOAT, NULL, 0, 1, &(float){(float)value});
}

OnnxValue onnx_double(Onnx *onnx, double value)
{
    return add_constant(onnx, ONNX_DOUBLE, NULL, 0, 1, &value);
}

OnnxValue onnx_integer(Onnx *onnx, int64_t value)
{
    return add_constant(onnx, ONNX_INT64, NULL, 0, 1, &value);
}

OnnxValue onnx_node(Onnx *onnx, const char *operation, const OnnxValue *inputs, size_t count)
{
    Onnx__Node node = ONNX__NODE__INIT;
    node.op_type = keep_text(onnx, operation);
    node.n_input = count;
    node.input = keep(onnx, inputs, count * sizeof *inputs);
    node.n_output = 1;
    node.output = keep(onnx, (char *[MOST_OUTPUTS]){new_name(onnx)}, MOST_OUTPUTS * sizeof(char *));
    node.attribute = onnx_scratch(onnx, MOST_ATTRIBUTES, sizeof(Onnx__Attribute *));
    onnx->latest = add_to(onnx, &onnx->nodes, &node, sizeof node);
    return onnx->failed ? NULL : node.output[0];
}

static void set(Onnx *onnx, const char *name, Onnx__Attribute attribute)
{
    attribute.base = (ProtobufCMessage)PROTOBUF_C_MESSAGE_INIT(&onnx__attribute__descriptor);
    attribute.name = keep_text(onnx, name);
    if (!onnx->failed)
        onnx->latest->attribute[onnx->latest->n_attribute++] =
            keep(onnx, &attribute, sizeof attribute);
}

void onnx_set_integer(Onnx *onnx, const char *name, int64_t value)
{
    set(onnx, name, (Onnx__Attribute){.type = OF_INT, .has_i = true, .i = value});
}

void onnx_set_float(Onnx *onnx, const char *name, float value)
{
    set(onnx, name, (Onnx__Attribute){.type = OF_FLOAT, .has_f = true, .f = value});
}

void onnx_set_text(Onnx *onnx, const char *name, const char *value)
{
    set(onnx, name, (Onnx__Attribute){.type = OF_STRING, .s = keep_text(onnx, value)});
}

OnnxValue onnx_cast(Onnx *onnx, OnnxValue x, OnnxType type)
{
    OnnxValue y = ONNX(onnx, "Cast", x);
    onnx_set_integer(onnx, "to", type);
    return y;
}

OnnxValue onnx_reshape(Onnx *onnx, OnnxValue x, size_t columns)
{
    return ONNX(onnx, "Reshape", x,
                onnx_constant(onnx, ONNX_INT64, 0, columns ? 2 : 1,
                              (const int64_t[]){-1, (int64_t)columns}));
}

OnnxValue onnx_join(Onnx *onnx, const OnnxValue *values, size_t count)
{
    OnnxValue *present = onnx_scratch(onnx, count, sizeof *present);
    size_t used = 0;
    for (size_t i = 0; present && values && i < count; i++)
        if (values[i])
            present[used++] = values[i];
    if (used < 2)
        return used ? present[0] : NULL;
    OnnxValue y = onnx_node(onnx, "Concat", present, used);
    onnx_set_integer(onnx, "axis", 1);
    return y;
}

OnnxValue onnx_look_up(Onnx *onnx, OnnxValue x, OnnxType type, const void *keys,
                       const int64_t *numbers, size_t count, int64_t otherwise)
{
    OnnxValue y = ONNX(onnx, "LabelEncoder", x);
    if (!y)
        return NULL;
    onnx->latest->domain = ML_DOMAIN;
    if (type == ONNX_STRING)
        set(onnx, "keys_strings",
            (Onnx__Attribute){
                .type = OF_STRINGS, .n_strings = count, .strings = keep_texts(onnx, keys, count)});
    else
        set(onnx, "keys_floats",
            (Onnx__Attribute){.type = OF_FLOATS,
                              .n_floats = count,
                              .floats = keep(onnx, keys, count * sizeof(float))});
    set(onnx, "values_int64s",
        (Onnx__Attribute){.type = OF_INTS,
                          .n_ints = count,
                          .ints = keep(onnx, numbers, count * sizeof *numbers)});
    onnx_set_integer(onnx, "default_int64", otherwise);
    return y;
}

OnnxValue onnx_split_strings(Onnx *onnx, OnnxValue x, const char *delimiter)
{
    OnnxValue pieces = ONNX(onnx, "StringSplit", x);
    onnx_set_text(onnx, "delimiter", delimiter);
    if (pieces) /* StringSplit has a second output, the counts, which needs a name */
        onnx->latest->output[onnx->latest->n_output++] = new_name(onnx);
    return pieces;
}

static Onnx__Node *new_inner_node(Onnx *onnx, char *operation, char **inputs, size_t count,
                                  char *output)
{
    Onnx__Node node = ONNX__NODE__INIT;
    node.op_type = operation;
    node.n_input = count;
    node.input = keep(onnx, inputs, count * sizeof *inputs);
    node.n_output = 1;
    node.output = keep(onnx, &output, sizeof output);
    return keep(onnx, &node, sizeof node);
}

/*
 * A graph that appends a piece to the text so far. The Flatten is there only to make a copy: ONNX
 * Runtime reuses the memory of a Scan's output, and its StringConcat would append to what it finds
 * there.
 */
static Onnx__Graph *new_appender(Onnx *onnx)
{
    char *names[] = {new_name(onnx), new_name(onnx), new_name(onnx)}, *joined = new_name(onnx);
    Onnx__Port **ports = onnx_scratch(onnx, COUNT_OF(names), sizeof(Onnx__Port *));
    if (onnx->failed)
        return NULL;
    for (size_t i = 0; i < COUNT_OF(names); i++)
        ports[i] = names[i] ? new_port(onnx, names[i], ONNX_STRING, 1, "") : NULL;
    Onnx__Node *nodes[] = {new_inner_node(onnx, "StringConcat", names, 2, joined),
                           new_inner_node(onnx, "Flatten", &joined, 1, names[2])};
    Onnx__Graph graph = {PROTOBUF_C_MESSAGE_INIT(&onnx__graph__descriptor),
                         .n_node = COUNT_OF(nodes),
                         .node = keep(onnx, nodes, sizeof nodes),
                         .name = "append",
                         .doc_string = "",
                         .n_input = 2,
                         .input = ports,
                         .n_output = 1,
                         .output = ports + 2};
    return keep(onnx, &graph, sizeof graph);
}

OnnxValue onnx_join_strings(Onnx *onnx, OnnxValue start, OnnxValue pieces)
{
    OnnxValue y = ONNX(onnx, "Scan", start, pieces);
    set(onnx, "body", (Onnx__Attribute){.type = OF_GRAPH, .g = new_appender(onnx)});
    onnx_set_integer(onnx, "num_scan_inputs", 1);
    set(onnx, "scan_input_axes",
        (Onnx__Attribute){
            .type = OF_INTS, .n_ints = 1, .ints = keep(onnx, &(int64_t){2}, sizeof(int64_t))});
    return y;
}

#define ITEMS(list) (list).length / sizeof(void *), (void *)(list).data

bool onnx_write(Onnx *onnx, const char *path, const char *name, Error *error)
{
    if (onnx->failed || onnx->description.failed)
        return error_memory(error);
    if (*onnx->clash.text)
        return error_input(error,
                           "the column \"%s\" has a name that the ONNX file needs for itself; "
                           "rename it, and train again",
                           onnx->clash.text);
    Onnx__Graph graph = {PROTOBUF_C_MESSAGE_INIT(&onnx__graph__descriptor),
                         ITEMS(onnx->nodes),
                         (char *)name,
                         ITEMS(onnx->constants),
                         onnx->description.data,
                         ITEMS(onnx->inputs),
                         ITEMS(onnx->outputs)};
    Onnx__OperatorSet sets[] = {
        {PROTOBUF_C_MESSAGE_INIT(&onnx__operator_set__descriptor), "", OPERATOR_SET},
        {PROTOBUF_C_MESSAGE_INIT(&onnx__operator_set__descriptor), ML_DOMAIN, ML_OPERATOR_SET}};
    Onnx__Model model = {PROTOBUF_C_MESSAGE_INIT(&onnx__model__descriptor),
                         IR_VERSION,
                         "stoker",
                         PACKAGE_VERSION,
                         onnx->description.data,
                         &graph,
                         COUNT_OF(sets),
                         (Onnx__OperatorSet *[]){&sets[0], &sets[1]}};
    size_t size = onnx__model__get_packed_size(&model);
    if (size > INT32_MAX)
        return error_input(error, "the model would take %s, and an ONNX file holds at most 2 GB",
                           number_bytes((double)size).text);
    uint8_t *bytes = memory_array(size, 1, error);
    bool ok =
        bytes && file_replace(path, bytes, onnx__model__pack(&model, bytes), FILE_DURABLE, error);
    free(bytes);
    return ok;
}
