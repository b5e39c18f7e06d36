// Flows over tables: which segments they read, and their columns.
#include "engine/lower/scan.h"

#include "engine/lower/decode.h"
#include "engine/lower/nested.h"

enum { ROWS_WORTH_UNROLLING = 64 * BLOCK_ROWS };

// One part of a column, as the pipeline reads it.
struct part {
    struct vector *vector;
    const struct shape *shape;
    reg root;
};

struct part_value {
    struct lazy lazy;
    const struct type *type;
    const char *name;
    int part;
    reg row;
};

struct part_elements {
    struct elements elements;
    struct part_value element; // but for its row
};

static struct segment *take_cut(struct flow *flow, struct vector *vector,
                                struct cut_request request) {
    struct lowering *lowering = flow->lowering;
    struct cut *cut;
    if (lowering_failed(lowering) ||
        cut_take(lowering->target.cuts, vector, request, &cut, lowering->error) != STATUS_OK)
        return &vector->segments[request.number];
    ARENA_PUSH(lowering->arena, lowering->blueprint->cuts, lowering->blueprint->cut_count) = cut;
    return cut_segment(cut);
}

static void add_input(struct flow *flow, struct part *part, int number, const char *name) {
    struct arena *arena = flow->lowering->arena;
    const struct scan *scan = flow->scan;
    struct input input = {arena_print(arena, "table %s", scan->table->name), name,
                          ARENA_NEW(arena, struct movable *, scan->piece_count)};
    struct shape *shape = NULL;
    for (int64_t i = 0; i < scan->piece_count; i++) {
        const struct scan_piece *piece = &scan->pieces[i];
        struct segment *segment = &part->vector->segments[piece->segment];
        if (piece->cut_stop)
            segment =
                take_cut(flow, part->vector,
                         (struct cut_request){scan->table, number, piece->segment, piece->cut_start,
                                              piece->cut_stop, input.owner, name});
        if (scan->has_cuts) shape_add(arena, &shape, segment_root(segment));
        input.segments[i] = &segment->bytes;
    }
    part->shape = shape ? shape : part->vector->shape;
    part->root = ir_source(flow->ir, OP_ROOT, flow->pipeline->input_count, address_range);
    ARENA_PUSH(arena, flow->pipeline->inputs, flow->pipeline->input_count) = input;
}

// NULL if there is nothing to read.
static const struct part *part_of(struct flow *flow, int number, const char *name) {
    struct lowering *lowering = flow->lowering;
    struct part *part = *lookup_at(lowering->arena, &flow->scan->parts, (uint32_t)number);
    if (part || !flow->scan->piece_count || lowering_failed(lowering)) return part;
    part = ARENA_NEW(lowering->arena, struct part, 1);
    if (plan_vector(lowering->plan, flow->scan->table, number, &part->vector, lowering->error) !=
        STATUS_OK)
        return NULL;
    add_input(flow, part, number, name);
    return *lookup_at(lowering->arena, &flow->scan->parts, (uint32_t)number) = part;
}

static struct lazy *lazy_part(struct flow *flow, struct part_value part);

static struct value element_at_index(struct flow *flow, const struct elements *elements,
                                     reg index) {
    struct part_value element = ((const struct part_elements *)elements)->element;
    element.row = index;
    return lazy_value(flow, lazy_part(flow, element));
}

static struct value make_list(struct flow *flow, const struct part_value *list,
                              const struct part *part, struct value start) {
    struct ir *ir = flow->ir;
    reg stop =
        decode_tree(ir, part->shape, part->root, ir_add(ir, list->row, ir_fixed(ir, 1))).data;
    reg length = ir_select(ir, start.valid, ir_subtract(ir, stop, start.data), ir_fixed(ir, 0));
    struct part_elements *elements = ARENA_NEW(flow->lowering->arena, struct part_elements, 1);
    elements->elements = (struct elements){element_at_index, list->type->fields[0].type};
    elements->element = (struct part_value){
        .type = list->type->fields[0].type, .name = list->name, .part = list->part + 1};
    length = ir_assume(ir, length, (struct range){0, part->vector->longest_list});
    return (struct value){list->type, start.valid,
                          .list = list_of_stored(flow, &elements->elements, start.data, length)};
}

static struct value make_struct(struct flow *flow, const struct part_value *whole,
                                const struct part *part) {
    struct arena *arena = flow->lowering->arena;
    struct value value = {whole->type,
                          .fields = ARENA_NEW(arena, struct lazy *, whole->type->field_count)};
    const struct statistics *statistics = &part->vector->statistics;
    if (statistics->low == 0 || statistics->may_be_null) {
        struct value present = decode_tree(flow->ir, part->shape, part->root, whole->row);
        value.valid = ir_and(flow->ir, present.valid, ir_convert(flow->ir, present.data, CLASS_b8));
    }
    for (int i = 0, number = whole->part + 1; i < whole->type->field_count; i++) {
        const struct field *field = &whole->type->fields[i];
        const char *name = arena_print(arena, "%s.%s", whole->name, field->name);
        value.fields[i] = lazy_part(
            flow, (struct part_value){
                      .type = field->type, .name = name, .part = number, .row = whole->row});
        number += type_part_count(field->type);
    }
    return value;
}

static struct value make_part(struct flow *flow, struct lazy *lazy) {
    const struct part_value *wanted = (struct part_value *)lazy;
    const struct type *type = wanted->type;
    const struct part *part =
        type->kind == TYPE_NULL ? NULL : part_of(flow, wanted->part, wanted->name);
    if (!part) return value_null(flow, type);
    if (type->kind == TYPE_STRUCT) return make_struct(flow, wanted, part);
    struct value value = decode_tree(flow->ir, part->shape, part->root, wanted->row);
    if (ir_failed(flow->ir)) return value_null(flow, type);
    const struct statistics *statistics = &part->vector->statistics;
    if (type->kind == TYPE_LIST) return make_list(flow, wanted, part, value);
    value.type = type;
    if (!statistics->may_be_null) value.valid = 0;
    if (part->vector->dictionary) {
        value.coded = part->vector;
        value.data = ir_assume(flow->ir, value.data,
                               (struct range){0, part->vector->dictionary->strings.length - 1});
    } else if (type->kind == TYPE_BOOL) {
        value.data = ir_convert(flow->ir, value.data, CLASS_b8);
    } else if (!value.valid && !type_is_float(type)) {
        value.data =
            ir_assume(flow->ir, value.data, (struct range){statistics->low, statistics->high});
    }
    return value;
}

static struct lazy *lazy_part(struct flow *flow, struct part_value part) {
    part.lazy = (struct lazy){.make = make_part};
    return arena_copy(flow->lowering->arena, &part, sizeof part);
}

const struct vector *scan_vector(struct flow *flow, column_id column) {
    const struct part_value *bound = (struct part_value *)flow_binding(flow, column);
    if (!flow->scan || !bound || bound->lazy.make != make_part || type_is_nested(bound->type) ||
        bound->type->kind == TYPE_NULL)
        return NULL;
    const struct part *part = part_of(flow, bound->part, bound->name);
    return part ? part->vector : NULL;
}

static int64_t first_segment_after(const struct table *table, int64_t row) {
    int64_t low = 0, high = table->segment_count;
    while (low < high) {
        int64_t middle = (low + high) / 2;
        if (table->segment_start[middle + 1] <= row)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

// Lists' elements are not cut at the table's rows, so a scan that reads any moves whole segments.
static bool can_cut(const struct step *step) {
    for (int i = 0; i < step->outputs.count; i++)
        if (type_is_nested(step->table->columns[step->sources[i]].type)) return false;
    return true;
}

// Returns the longest piece's rows.
static int64_t choose_pieces(struct arena *arena, struct scan *scan, const struct step *step,
                             int64_t start, int64_t stop) {
    const struct table *table = scan->table;
    int64_t first = first_segment_after(table, start), longest = 1;
    scan->piece_count = stop > start ? first_segment_after(table, stop - 1) - first + 1 : 0;
    scan->pieces = ARENA_NEW(arena, struct scan_piece, scan->piece_count);
    for (int64_t i = 0; i < scan->piece_count; i++) {
        int64_t base = table->segment_start[first + i],
                length = table->segment_start[first + i + 1] - base;
        struct scan_piece *piece = &scan->pieces[i];
        *piece = (struct scan_piece){.segment = first + i};
        piece->span = (struct span){.start = GREATER(start - base, 0),
                                    .stop = LESSER(stop - base, length),
                                    .position = base - start};
        int64_t cut_start = piece->span.start & -BLOCK_ROWS,
                cut_stop = LESSER((piece->span.stop + BLOCK_ROWS - 1) & -BLOCK_ROWS, length);
        if (cut_stop - cut_start < length && can_cut(step)) {
            scan->has_cuts = true;
            piece->cut_start = cut_start;
            piece->cut_stop = cut_stop;
            piece->span = (struct span){.start = piece->span.start - cut_start,
                                        .stop = piece->span.stop - cut_start,
                                        .position = piece->span.position + cut_start};
        }
        longest = GREATER(longest, piece->span.stop);
    }
    return longest;
}

struct flow *lower_scan(struct lowering *lowering, const struct step *step,
                        struct request request) {
    struct table *table = step->table;
    struct flow *flow = flow_new(lowering, arena_print(lowering->arena, "table %s", table->name));
    struct ir *ir = flow->ir;
    flow->scan = ARENA_NEW(lowering->arena, struct scan, 1);
    flow->scan->table = table;
    int64_t start = LESSER(step->offset, table->rows),
            rows = LESSER(step->limit, table->rows - start);
    int64_t longest = choose_pieces(lowering->arena, flow->scan, step, start, start + rows);

    flow->source_rows = capacity_fixed(lowering, rows);
    flow->row_bound = rows;
    flow->pipeline->has_whole_blocks = rows >= ROWS_WORTH_UNROLLING;
    flow->row = ir_source(ir, OP_ROW, 0, (struct range){0, longest - 1});
    reg position =
        ir_add(ir, flow->row, ir_source(ir, OP_POSITION, 0, (struct range){-longest, rows}));
    flow->position = flow->order = ir_assume(ir, position, (struct range){0, GREATER(rows - 1, 0)});
    for (int i = 0; i < step->outputs.count; i++) {
        const struct field *column = &table->columns[step->sources[i]];
        struct part_value part = {.type = column->type,
                                  .name = column->name,
                                  .part = table->first_part[step->sources[i]],
                                  .row = flow->row};
        flow_bind(flow, step->outputs.ids[i], lazy_part(flow, part));
    }
    flow_offer_sieves(flow, step->outputs, request.sieves);
    lowering->blueprint->key = key_mix(lowering->blueprint->key,
                                       table_is_inline(table) ? (u64)table->rows : table->version);
    return flow;
}

void scan_finish(struct flow *flow) {
    const struct scan *scan = flow->scan;
    struct pipeline *pipeline = flow->pipeline;
    pipeline->spans = ARENA_NEW(flow->lowering->arena, struct span, scan->piece_count);
    for (int64_t i = 0; i < scan->piece_count; i++) {
        if (scan->pieces[i].is_skipped) continue;
        for (int input = 0; input < pipeline->input_count; input++)
            pipeline->inputs[input].segments[pipeline->span_count] =
                pipeline->inputs[input].segments[i];
        pipeline->spans[pipeline->span_count++] = scan->pieces[i].span;
    }
}
