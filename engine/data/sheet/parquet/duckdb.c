/* conda-forge's libduckdb comes without its header, so the few functions of DuckDB's C API that are
 * used are declared here. Those that return an int return 0 for success. */
#include "engine/data/sheet/parquet/duckdb.h"

#include <dlfcn.h>

/* A duckdb_string_t. Text of up to twelve bytes lies in place of the last two members. */
typedef struct String {
    uint32_t length;
    char start[4];
    const char *text;
} String;

static struct {
    int (*create_config)(void **config);
    int (*set_config)(void *config, const char *name, const char *value);
    void (*destroy_config)(void **config);
    int (*open_ext)(const char *path, void **database, void *config, char **error);
    int (*connect)(void *database, void **connection);
    int (*prepare)(void *connection, const char *sql, void **statement);
    const char *(*prepare_error)(void *statement);
    void (*destroy_prepare)(void **statement);
    int (*execute_prepared_streaming)(void *statement, void *result);
    const char *(*result_error)(void *result);
    void (*destroy_result)(void *result);
    uint64_t (*column_count)(void *result);
    Type *(*column_logical_type)(void *result, uint64_t column);
    int (*get_type_id)(Type *type);
    uint64_t (*struct_type_child_count)(Type *type);
    char *(*struct_type_child_name)(Type *type, uint64_t member);
    Type *(*struct_type_child_type)(Type *type, uint64_t member);
    void (*destroy_logical_type)(Type **type);
    void *(*fetch_chunk)(QueryResult result);
    uint64_t (*data_chunk_get_size)(void *chunk);
    void *(*data_chunk_get_vector)(void *chunk, uint64_t column);
    void (*destroy_data_chunk)(void **chunk);
    const String *(*vector_get_data)(void *vector);
    const uint64_t *(*vector_get_validity)(void *vector);
    void (*free)(void *memory);
} duckdb;

static void *database, *connection;

#define BIND(name) (*(void **)&duckdb.name = dlsym(library, "duckdb_" #name))

static bool load(const char *file, Error *error)
{
    void *library = dlopen(file, RTLD_NOW | RTLD_LOCAL);
    return (library && BIND(create_config) && BIND(set_config) && BIND(destroy_config) &&
            BIND(open_ext) && BIND(connect) && BIND(prepare) && BIND(prepare_error) &&
            BIND(destroy_prepare) && BIND(execute_prepared_streaming) && BIND(result_error) &&
            BIND(destroy_result) && BIND(column_count) && BIND(column_logical_type) &&
            BIND(get_type_id) && BIND(struct_type_child_count) && BIND(struct_type_child_name) &&
            BIND(struct_type_child_type) && BIND(destroy_logical_type) && BIND(fetch_chunk) &&
            BIND(data_chunk_get_size) && BIND(data_chunk_get_vector) && BIND(destroy_data_chunk) &&
            BIND(vector_get_data) && BIND(vector_get_validity) && BIND(free)) ||
           error_input(error, "%s", dlerror());
}

bool duckdb_start(const char *library, Error *error)
{
    /* DuckDB's file cache is off. It would grow with the file, and would confuse two parts that
     * have the same name. */
    static const char *const settings[][2] = {{"autoinstall_known_extensions", "false"},
                                              {"autoload_known_extensions", "false"},
                                              {"enable_external_file_cache", "false"},
                                              {"temp_directory", ""},
                                              {"threads", "1"}};
    void *config;
    char *reason = NULL;
    if (!load(library, error))
        return false;
    if (duckdb.create_config(&config) != 0)
        return error_memory(error);
    bool ok = true;
    for (size_t i = 0; i < COUNT_OF(settings); i++)
        ok = ok && duckdb.set_config(config, settings[i][0], settings[i][1]) == 0;
    ok = (ok && duckdb.open_ext(NULL, &database, config, &reason) == 0 &&
          duckdb.connect(database, &connection) == 0) ||
         error_input(error, "%s", reason ? reason : "DuckDB refuses a setting");
    duckdb.free(reason);
    duckdb.destroy_config(&config);
    return ok;
}

/* Reports the first line of DuckDB's message. The other lines only quote the query. */
static bool fail(const char *reason, Error *error)
{
    reason = reason ? reason : "DuckDB gives no reason";
    return error_input(error, "%.*s", (int)strcspn(reason, "\n"), reason);
}

bool query_open(Query *query, const char *sql, Error *error)
{
    *query = (Query){0};
    if (duckdb.prepare(connection, sql, &query->statement) != 0)
        return fail(duckdb.prepare_error(query->statement), error);
    return duckdb.execute_prepared_streaming(query->statement, &query->result) == 0 ||
           fail(duckdb.result_error(&query->result), error);
}

bool query_next(Query *query, Error *error)
{
    error->kind = ERROR_NONE;
    for (query->row++; query->row >= query->rows; query->row = 0) {
        duckdb.destroy_data_chunk(&query->chunk);
        if (!(query->chunk = duckdb.fetch_chunk(query->result))) {
            const char *reason = duckdb.result_error(&query->result);
            return reason && fail(reason, error);
        }
        query->rows = duckdb.data_chunk_get_size(query->chunk);
    }
    return true;
}

const char *query_cell(const Query *query, size_t column, size_t *length)
{
    void *vector = duckdb.data_chunk_get_vector(query->chunk, column);
    const uint64_t *present = duckdb.vector_get_validity(vector);
    *length = 0;
    if (present && !(present[query->row / 64] >> query->row % 64 & 1))
        return "";
    const String *cell = duckdb.vector_get_data(vector) + query->row;
    *length = cell->length;
    return cell->length > sizeof *cell - sizeof cell->length
               ? cell->text
               : (const char *)cell + sizeof cell->length;
}

void query_close(Query *query)
{
    duckdb.destroy_data_chunk(&query->chunk);
    duckdb.destroy_result(&query->result);
    duckdb.destroy_prepare(&query->statement);
}

size_t query_width(Query *query)
{
    return duckdb.column_count(&query->result);
}

Type *query_type(Query *query, size_t column)
{
    return duckdb.column_logical_type(&query->result, column);
}

TypeKind type_kind(Type *type)
{
    return (TypeKind)duckdb.get_type_id(type);
}

size_t type_member_count(Type *type)
{
    return duckdb.struct_type_child_count(type);
}

Type *type_member(Type *type, size_t member, Buffer *name)
{
    char *own = duckdb.struct_type_child_name(type, member);
    buffer_add(name, own);
    duckdb.free(own);
    return duckdb.struct_type_child_type(type, member);
}

void type_free(Type *type)
{
    duckdb.destroy_logical_type(&type);
}
