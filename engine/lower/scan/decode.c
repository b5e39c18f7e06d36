#include "engine/lower/scan/decode.h"

#include "engine/lower/ir/graph.h"

// One place of a tree, for one row.
struct place {
    struct ir *ir;
    const struct shape *shape;
    reg node, row;
    // The widest class that the reader will look at. A sum that would be wider wraps in this one.
    enum register_class wanted;
    bool is_dictionary; // the rows are codes, which come in no order
};

static struct value decode_any(struct place place);

static bool is_constant(struct place place, enum node_field field) {
    return place.shape->least[field] == place.shape->most[field];
}

static bool is_always(struct place place, enum node_field field, i64 value) {
    return is_constant(place, field) && place.shape->least[field] == value;
}

// Every node has every field, so reading one is safe whatever the node's kind.
static reg read_field(struct ir *ir, reg node, enum node_field field) {
    return ir_operation_anywhere(
        ir, OP_load_i64, (reg[OPERANDS]){node, ir_fixed(ir, sizeof(i64)), ir_fixed(ir, field)});
}

static reg field_of(struct place place, enum node_field field) {
    struct range range = {place.shape->least[field], place.shape->most[field]};
    if (is_constant(place, field)) return ir_argument(place.ir, range.low);
    return ir_assume(place.ir, read_field(place.ir, place.node, field), range);
}

// Distances are always read, as a stale one could lead outside a node of another kind.
static reg follow(struct place place, enum node_field field) {
    return IR(place.ir, add_i64, place.node, read_field(place.ir, place.node, field));
}

static struct value decode_child(struct place place, enum node_field child, reg row,
                                 enum register_class wanted) {
    const struct shape *shape = child == NODE_FIRST ? place.shape->first : place.shape->second;
    bool is_dictionary = child == NODE_SECOND && node_encoding(&place.shape->node) == ENCODING_DICT;
    return decode_any(
        (struct place){place.ir, shape, follow(place, child), row, wanted, is_dictionary});
}

static reg decode_whole(struct place place, enum node_field child, reg row, reg *valid) {
    struct value value = decode_child(place, child, row, CLASS_i128);
    *valid = ir_and(place.ir, *valid, value.valid);
    return value.data;
}

static enum storage storage_of(struct place place) { return node_storage(&place.shape->node); }

static struct range bounds_of(struct place place) {
    return (struct range){place.shape->node.low, place.shape->node.high};
}

static enum register_class working_class(struct place place) {
    return LESSER(place.wanted, class_of_range(bounds_of(place)));
}

// Exact where that is no wider, because then comparisons can see through it.
static reg ring_add(struct place place, reg a, reg b) {
    struct ir *ir = place.ir;
    bool is_exact =
        class_of_range(range_add(ir_range(ir, a), ir_range(ir, b))) <= working_class(place);
    return is_exact ? ir_add(ir, a, b) : IR_INTEGER(ir, add, working_class(place), a, b);
}

static reg ring_multiply(struct place place, reg a, reg b) {
    struct ir *ir = place.ir;
    bool is_exact =
        class_of_range(range_multiply(ir_range(ir, a), ir_range(ir, b))) <= working_class(place);
    return is_exact ? ir_multiply(ir, a, b) : IR_INTEGER(ir, multiply, working_class(place), a, b);
}

static reg affine(struct place place, reg value) {
    if (!is_always(place, NODE_B, 1)) value = ring_multiply(place, value, field_of(place, NODE_B));
    return is_always(place, NODE_A, 0) ? value : ring_add(place, value, field_of(place, NODE_A));
}

static reg offset_row(struct place place) {
    return is_always(place, NODE_A, 0) ? place.row
                                       : ir_add(place.ir, place.row, field_of(place, NODE_A));
}

static reg decode_constant(struct place place) {
    struct ir *ir = place.ir;
    reg bits = field_of(place, NODE_A);
    switch (storage_of(place)) {
    case STORAGE_F32: return IR(ir, f32_of_bits, bits);
    case STORAGE_F64: return IR(ir, f64_of_bits, bits);
    case STORAGE_I128:
        return ir_add(ir, ir_shift_left(ir, field_of(place, NODE_B), 64),
                      ir_low_bits(ir, bits, 64));
    default: return bits;
    }
}

static reg decode_packed(struct place place) {
    struct ir *ir = place.ir;
    int lane_bytes = storage_bytes(storage_of(place)),
        most_bits = (int)place.shape->most[NODE_WIDTH];
    if (!most_bits) return ir_fixed(ir, 0);
    reg width =
        is_constant(place, NODE_WIDTH) ? ir_fixed(ir, most_bits) : field_of(place, NODE_WIDTH);
    enum opcode opcode = OP_unpack_u8 + trailing_zeros((u64)lane_bytes);
    reg value = ir_operation(ir, opcode,
                             (reg[OPERANDS]){follow(place, NODE_DATA), width, offset_row(place)});
    if (most_bits == 8 * lane_bytes && lane_bytes >= 4) return value;
    return ir_assume(ir, value, (struct range){0, ((i128)1 << most_bits) - 1});
}

static reg decode_planes(struct place place, reg *valid) {
    struct ir *ir = place.ir;
    enum register_class kind = working_class(place);
    int bits = (int)place.shape->most[NODE_WIDTH];
    reg low = decode_whole(place, NODE_FIRST, place.row, valid),
        high = decode_whole(place, NODE_SECOND, place.row, valid);
    if (is_constant(place, NODE_WIDTH) && bits >= 8 * class_descriptions[kind].size_bytes)
        return low;
    if (is_constant(place, NODE_WIDTH))
        return ring_add(place, low, IR_INTEGER(ir, shift_left, kind, high, ir_fixed(ir, bits)));
    return ring_add(place, low, IR(ir, shift_left_i128, high, field_of(place, NODE_WIDTH)));
}

static reg decode_alp(struct place place, reg digits) {
    struct ir *ir = place.ir;
    reg first = field_of(place, NODE_A), second = field_of(place, NODE_B);
    bool is_single = storage_of(place) == STORAGE_F32;
    bool is_unit = !is_single && is_always(place, NODE_A, (i64)f64_bits(1));
    first = is_single ? IR(ir, f32_of_bits, first)
            : is_unit ? ir_fixed_real(ir, CLASS_f64, 1)
                      : IR(ir, f64_of_bits, first);
    second = is_single ? IR(ir, f32_of_bits, second) : IR(ir, f64_of_bits, second);
    // One operation for three spares an interpreter two trips through its registers.
    if (ir_class(ir, digits) <= CLASS_i32)
        return ir_operation(ir, is_single ? OP_scale_f32 : OP_scale_f64,
                            (reg[OPERANDS]){digits, first, second});
    if (is_single) return IR(ir, multiply_f32, IR(ir, multiply_f32, digits, first), second);
    return IR(ir, multiply_f64, is_unit ? digits : IR(ir, multiply_f64, digits, first), second);
}

static reg decode_dictionary(struct place place, reg *valid) {
    struct ir *ir = place.ir;
    reg code = decode_whole(place, NODE_FIRST, place.row, valid);
    if (*valid) code = ir_select(ir, *valid, code, ir_fixed(ir, 0));
    return decode_whole(place, NODE_SECOND,
                        ir_assume(ir, code, (struct range){0, place.shape->most[NODE_COUNT] - 1}),
                        valid);
}

// How many of the node's positions are at or before the row. *last, if asked for, receives the last
// of those, or any position if there is none.
static reg search(struct place place, reg *last) {
    struct ir *ir = place.ir;
    reg variable = 0, last_variable = 0, found = 0;
    bool is_mixed = !is_constant(place, NODE_B);
    if (is_mixed) {
        variable = ir_variable(ir, ir_fixed(ir, 0), class_range(CLASS_i32));
        last_variable = ir_variable(ir, ir_fixed(ir, 0), class_range(CLASS_i64));
    }
    for (i64 size_bytes = place.shape->least[NODE_B]; size_bytes <= place.shape->most[NODE_B];
         size_bytes *= 2) {
        if (is_mixed)
            ir_open_if(ir, ir_equal(ir, field_of(place, NODE_B), ir_fixed(ir, size_bytes)));
        reg operands[OPERANDS] = {follow(place, NODE_DATA), follow(place, NODE_INDEX),
                                  field_of(place, NODE_WIDTH), place.row};
        found = ir_operation(ir, size_bytes == 4 ? OP_search_i32 : OP_search_i64, operands);
        if (last)
            *last = ir_load(
                ir, size_bytes == 4 ? STORAGE_I32 : STORAGE_I64, operands[0],
                ir_greatest(ir, IR(ir, subtract_i32, found, ir_fixed(ir, 1)), ir_fixed(ir, 0)));
        if (!is_mixed) break;
        ir_set(ir, variable, found, 0);
        if (last) ir_set(ir, last_variable, *last, 0);
        ir_close(ir);
    }
    if (is_mixed && last) *last = ir_read(ir, last_variable);
    return ir_assume(ir, is_mixed ? ir_read(ir, variable) : found,
                     (struct range){0, place.shape->most[NODE_COUNT]});
}

// Variables that take a decoded value out of a scope.
static struct value carrier_open(struct ir *ir, struct value initial, struct range range,
                                 bool is_nullable) {
    return (struct value){.data = ir_variable(ir, initial.data, range),
                          .valid = is_nullable ? ir_variable(ir, initial.valid, range) : 0};
}

static void carrier_set(struct ir *ir, struct value carrier, struct value value) {
    ir_set(ir, carrier.data, value.data, 0);
    if (carrier.valid) ir_set(ir, carrier.valid, value.valid, 0);
}

static struct value carrier_close(struct ir *ir, struct value carrier) {
    return (struct value){.data = ir_read(ir, carrier.data),
                          .valid = carrier.valid ? ir_read(ir, carrier.valid) : 0};
}

static bool may_be_null(const struct shape *shape) {
    for (; shape; shape = shape->other)
        if (node_encoding(&shape->node) == ENCODING_NULLABLE || may_be_null(shape->first) ||
            may_be_null(shape->second))
            return true;
    return false;
}

static bool are_plain_reals(const struct shape *shape) {
    return !shape->other && node_encoding(&shape->node) == ENCODING_PLAIN &&
           node_storage(&shape->node) == STORAGE_F64;
}

static struct value decode_patched(struct place place) {
    struct ir *ir = place.ir;
    const struct shape *patches = place.shape->second;
    struct value value = decode_child(place, NODE_FIRST, place.row, CLASS_i128);
    struct range numbers = {0, place.shape->most[NODE_COUNT] - 1};
    reg number, is_patched;
    if (place.shape->least[NODE_A] && ir->is_for_cpu && !value.valid && are_plain_reals(patches)) {
        struct place list = {ir, patches, .node = follow(place, NODE_SECOND)};
        return (struct value){.data = IR(ir, patched_f64, follow(place, NODE_A),
                                         follow(list, NODE_DATA), value.data, place.row)};
    }
    if (place.shape->least[NODE_A]) {
        number = IR(ir, patch_number, follow(place, NODE_A), place.row);
        is_patched = ir_less(ir, ir_fixed(ir, -1), number);
        // Reading the first patch in vain costs less than a branch.
        if (!patches->other && node_encoding(&patches->node) <= ENCODING_CONSTANT) {
            reg patch =
                decode_child(place, NODE_SECOND,
                             ir_assume(ir, ir_greatest(ir, number, ir_fixed(ir, 0)), numbers),
                             CLASS_i128)
                    .data;
            return (struct value){.data = ir_select(ir, is_patched, patch, value.data),
                                  .valid = value.valid ? ir_or(ir, is_patched, value.valid) : 0};
        }
    } else {
        reg last;
        number = ir_subtract(ir, search(place, &last), ir_fixed(ir, 1));
        is_patched = ir_equal(ir, last, place.row);
    }
    struct value carrier = carrier_open(ir, value, bounds_of(place),
                                        may_be_null(place.shape->first) || may_be_null(patches));
    ir_open_if(ir, is_patched);
    carrier_set(ir, carrier,
                decode_child(place, NODE_SECOND, ir_assume(ir, number, numbers), CLASS_i128));
    ir_close(ir);
    return carrier_close(ir, carrier);
}

static struct value decode_chunked(struct place place) {
    struct ir *ir = place.ir;
    reg chunk = search(place, NULL), pairs = IR(ir, add_i64, place.node, field_of(place, NODE_A)),
        stride = ir_fixed(ir, 2 * sizeof(i64));
    reg start = ir_load_strided(ir, STORAGE_I64, pairs, stride, chunk);
    reg distance = ir_load_strided(
        ir, STORAGE_I64, IR(ir, add_i64, pairs, ir_fixed(ir, sizeof(i64))), stride, chunk);
    reg row = ir_assume(ir, IR(ir, subtract_i64, place.row, start),
                        (struct range){0, ir_range(ir, place.row).high});
    return decode_any((struct place){ir, place.shape->first, IR(ir, add_i64, place.node, distance),
                                     row, CLASS_i128, false});
}

static reg decode_string(struct place place) {
    struct ir *ir = place.ir;
    reg ignored = 0, start = decode_whole(place, NODE_FIRST, place.row, &ignored);
    reg stop = decode_whole(place, NODE_FIRST, ir_add(ir, place.row, ir_fixed(ir, 1)), &ignored);
    return IR(ir, str_of, IR(ir, add_i64, follow(place, NODE_DATA), start),
              IR(ir, subtract_i32, stop, start));
}

// A plain node's values, marked if they are a dictionary that a kernel may copy to shared memory.
static reg plain_values(struct place place) {
    // A warp's reads of a smaller one meet in a few lines of the cache.
    enum { LEAST_BYTES = 1 << 10, MOST_BYTES = 16 << 10 };
    struct ir *ir = place.ir;
    reg values = follow(place, NODE_DATA);
    int value_bytes = storage_bytes(storage_of(place));
    i128 most_bytes = (i128)place.shape->most[NODE_LENGTH] * value_bytes;
    if (!place.is_dictionary || most_bytes <= LEAST_BYTES || most_bytes > MOST_BYTES) return values;
    return IR(ir, dictionary, values,
              ir_multiply(ir, field_of(place, NODE_LENGTH), ir_fixed(ir, value_bytes)),
              ir_fixed(ir, 1 << range_bits((struct range){1, most_bytes})));
}

static reg decode_plain(struct place place) {
    // Wrapping to the storage, which follows, makes the wide unsigned ones right.
    enum storage storage = storage_of(place);
    storage = storage == STORAGE_U32 ? STORAGE_I32 : storage == STORAGE_U64 ? STORAGE_I64 : storage;
    return ir_load(place.ir, storage, plain_values(place), place.row);
}

// Wraps a sum into the node's storage, and says what its bounds are. `bits_only` is for a value
// that is right in the storage's bits, but not above them.
static reg settle(struct place place, reg value, bool bits_only) {
    struct ir *ir = place.ir;
    enum storage storage = storage_of(place);
    if (storage == STORAGE_F32 || storage == STORAGE_F64) return value;
    if (storage == STORAGE_STRING) return ir_assume(ir, value, bounds_of(place));
    if (ir_class(ir, value) == CLASS_b8) value = ir_convert(ir, value, CLASS_i32);
    enum register_class kind = class_of_range(bounds_of(place));
    struct range whole;
    storage_range(storage, &whole.low, &whole.high);
    int bits = range_bits(whole);
    if (!bits_only && place.wanted < kind) return ir_convert(ir, value, place.wanted);
    if (bits >= 8 * class_descriptions[kind].size_bytes) {
        value = ir_class(ir, value) > kind ? ir_convert(ir, value, kind) : value;
    } else if (!range_holds(whole, ir_range(ir, value))) {
        reg sign = ir_fixed(ir, -whole.low);
        value = ir_subtract(ir, ir_low_bits(ir, ir_add(ir, value, sign), bits), sign);
    }
    return ir_assume(ir, value, bounds_of(place));
}

static struct value decode_kind(struct place place) {
    struct ir *ir = place.ir;
    struct value out = {0};
    enum encoding encoding = node_encoding(&place.shape->node);
    switch (encoding) {
    case ENCODING_PLAIN: out.data = decode_plain(place); break;
    case ENCODING_CONSTANT: out.data = decode_constant(place); break;
    case ENCODING_BITPACKED: out.data = decode_packed(place); break;
    case ENCODING_SEQUENCE: out.data = affine(place, place.row); break;
    case ENCODING_AFFINE:
        out = decode_child(place, NODE_FIRST, place.row, working_class(place));
        out.data = affine(place, out.data);
        break;
    case ENCODING_FRAMES:
        out = decode_child(place, NODE_FIRST, place.row, working_class(place));
        out.data =
            ring_add(place, out.data,
                     decode_whole(place, NODE_SECOND,
                                  ir_shift_right(ir, offset_row(place), BLOCK_SHIFT), &out.valid));
        break;
    case ENCODING_PLANES: out.data = decode_planes(place, &out.valid); break;
    case ENCODING_ZIGZAG:
        out.data = decode_whole(place, NODE_FIRST, place.row, &out.valid);
        out.data =
            IR_INTEGER(ir, xor, class_of_range(bounds_of(place)), ir_shift_right(ir, out.data, 1),
                       ir_subtract(ir, ir_fixed(ir, 0), ir_low_bits(ir, out.data, 1)));
        break;
    case ENCODING_ALP:
        out.data = decode_alp(place, decode_whole(place, NODE_FIRST, place.row, &out.valid));
        break;
    case ENCODING_DICT: out.data = decode_dictionary(place, &out.valid); break;
    case ENCODING_RUNEND:
        out.data = decode_whole(place, NODE_FIRST, search(place, NULL), &out.valid);
        break;
    case ENCODING_PATCHED: out = decode_patched(place); break;
    case ENCODING_CHUNKED: out = decode_chunked(place); break;
    case ENCODING_NULLABLE:
        out.data = decode_whole(place, NODE_FIRST, place.row, &out.valid);
        out.valid = ir_and(
            ir, out.valid,
            ir_convert(ir, decode_child(place, NODE_SECOND, place.row, CLASS_i128).data, CLASS_b8));
        break;
    case ENCODING_STRINGS: out.data = decode_string(place); break;
    }
    out.data = settle(place, out.data,
                      encoding == ENCODING_PLAIN || encoding == ENCODING_CONSTANT ||
                          encoding == ENCODING_BITPACKED);
    return out;
}

// Where segments or chunks differ in kind, each kind is decoded in a scope of its own.
static struct value decode_mixed(struct place place) {
    struct ir *ir = place.ir;
    enum storage storage = storage_of(place);
    struct range range = bounds_of(place);
    for (const struct shape *shape = place.shape; shape; shape = shape->other)
        range = range_union(range, (struct range){shape->node.low, shape->node.high});
    reg initial = storage == STORAGE_F32      ? ir_zero(ir, CLASS_f32)
                  : storage == STORAGE_F64    ? ir_zero(ir, CLASS_f64)
                  : storage == STORAGE_STRING ? ir_zero(ir, CLASS_str)
                                              : ir_argument(ir, range.low);
    struct value carrier =
        carrier_open(ir, (struct value){.data = initial}, range, may_be_null(place.shape));
    reg kind = ir_convert(ir, read_field(ir, place.node, NODE_KIND), CLASS_i32);
    for (place.wanted = CLASS_i128; place.shape; place.shape = place.shape->other) {
        ir_open_if(ir, ir_equal(ir, kind, ir_fixed(ir, place.shape->node.field[NODE_KIND])));
        carrier_set(ir, carrier, decode_kind(place));
        ir_close(ir);
    }
    return carrier_close(ir, carrier);
}

static struct value decode_any(struct place place) {
    if (ir_failed(place.ir)) return (struct value){.data = ir_fixed(place.ir, 0)};
    return place.shape->other ? decode_mixed(place) : decode_kind(place);
}

struct value decode_tree(struct ir *ir, const struct shape *shape, reg address, reg row) {
    return decode_any((struct place){ir, shape, address, row, CLASS_i128, false});
}
