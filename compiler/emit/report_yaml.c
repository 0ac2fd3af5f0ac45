/* The JSON report, as YAML. */
#include <yaml.h>

#include "compiler/emit/json_writer.h"
#include "compiler/emit/report.h"

/* A failure to write shows in the stream. */
static void emit(yaml_emitter_t *emitter, yaml_event_t *event, int is_made)
{
    if (!is_made || (!yaml_emitter_emit(emitter, event) && emitter->error == YAML_MEMORY_ERROR))
        out_of_memory();
}

static void emit_scalar(yaml_emitter_t *emitter, const char *text, bool is_quoted)
{
    yaml_event_t event;
    emit(emitter, &event,
         yaml_scalar_event_initialize(&event, NULL, NULL, (const yaml_char_t *)text, -1, 1, 1,
                                      is_quoted ? YAML_DOUBLE_QUOTED_SCALAR_STYLE
                                                : YAML_PLAIN_SCALAR_STYLE));
}

/* YAML 1.1 reads 1e-06 as a string, so a number with an exponent also needs a point. */
static void emit_number(yaml_emitter_t *emitter, const json_t *value)
{
    char text[48];
    if (json_is_integer(value))
        snprintf(text, sizeof text, "%lld", (long long)json_integer_value(value));
    else
        snprintf(text, sizeof text, "%.15g", json_real_value(value));
    if (strchr(text, 'e') && !strchr(text, '.'))
        snprintf(text, sizeof text, "%.1e", json_real_value(value));
    emit_scalar(emitter, text, false);
}

static void emit_node(yaml_emitter_t *emitter, json_t *value)
{
    yaml_event_t event;
    const char *key;
    json_t *item;
    size_t index;
    if (json_is_object(value)) {
        emit(emitter, &event,
             yaml_mapping_start_event_initialize(&event, NULL, NULL, 1, YAML_BLOCK_MAPPING_STYLE));
        json_object_foreach(value, key, item) {
            emit_scalar(emitter, key, false);
            emit_node(emitter, item);
        }
        emit(emitter, &event, yaml_mapping_end_event_initialize(&event));
    } else if (json_is_array(value)) {
        bool is_flat = json_is_number(json_array_get(value, 0));
        emit(emitter, &event,
             yaml_sequence_start_event_initialize(&event, NULL, NULL, 1,
                                                  is_flat ? YAML_FLOW_SEQUENCE_STYLE
                                                          : YAML_BLOCK_SEQUENCE_STYLE));
        json_array_foreach(value, index, item)
            emit_node(emitter, item);
        emit(emitter, &event, yaml_sequence_end_event_initialize(&event));
    } else if (json_is_number(value)) {
        emit_number(emitter, value);
    } else {
        emit_scalar(emitter, json_is_string(value) ? json_string_value(value) : "null",
                    json_is_string(value));
    }
}

void convert_to_yaml(char *json, FILE *out)
{
    yaml_emitter_t emitter;
    yaml_event_t event;
    json_t *report = json_loads(json, 0, NULL);
    free(json);
    if (!report || !yaml_emitter_initialize(&emitter))
        out_of_memory();
    yaml_emitter_set_output_file(&emitter, out);
    yaml_emitter_set_unicode(&emitter, 1);
    yaml_emitter_set_width(&emitter, 100);
    emit(&emitter, &event, yaml_stream_start_event_initialize(&event, YAML_UTF8_ENCODING));
    emit(&emitter, &event, yaml_document_start_event_initialize(&event, NULL, NULL, NULL, 1));
    emit_node(&emitter, report);
    emit(&emitter, &event, yaml_document_end_event_initialize(&event, 1));
    emit(&emitter, &event, yaml_stream_end_event_initialize(&event));
    yaml_emitter_delete(&emitter);
    json_decref(report);
}
