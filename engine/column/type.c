#include "engine/column/type.h"

#include <string.h>

enum { MICROSECONDS = 6 };

static const struct {
    struct type type;
    enum storage storage;
} kinds[] = {
    [TYPE_NULL] = {{.kind = TYPE_NULL}, STORAGE_BOOL},
    [TYPE_BOOL] = {{.kind = TYPE_BOOL}, STORAGE_BOOL},
    [TYPE_INT8] = {{.kind = TYPE_INT8}, STORAGE_I8},
    [TYPE_INT16] = {{.kind = TYPE_INT16}, STORAGE_I16},
    [TYPE_INT32] = {{.kind = TYPE_INT32}, STORAGE_I32},
    [TYPE_INT64] = {{.kind = TYPE_INT64}, STORAGE_I64},
    [TYPE_UINT8] = {{.kind = TYPE_UINT8}, STORAGE_U8},
    [TYPE_UINT16] = {{.kind = TYPE_UINT16}, STORAGE_U16},
    [TYPE_UINT32] = {{.kind = TYPE_UINT32}, STORAGE_U32},
    [TYPE_UINT64] = {{.kind = TYPE_UINT64}, STORAGE_U64},
    [TYPE_FLOAT32] = {{.kind = TYPE_FLOAT32}, STORAGE_F32},
    [TYPE_FLOAT64] = {{.kind = TYPE_FLOAT64}, STORAGE_F64},
    [TYPE_DECIMAL] = {{.kind = TYPE_DECIMAL, .precision = DECIMAL_DIGITS}, STORAGE_I128},
    [TYPE_DATE] = {{.kind = TYPE_DATE}, STORAGE_I32},
    [TYPE_TIME] = {{.kind = TYPE_TIME, .scale = MICROSECONDS}, STORAGE_I64},
    [TYPE_TIMESTAMP] = {{.kind = TYPE_TIMESTAMP, .scale = MICROSECONDS}, STORAGE_I64},
    [TYPE_DURATION] = {{.kind = TYPE_DURATION, .scale = MICROSECONDS}, STORAGE_I64},
    [TYPE_INTERVAL] = {{.kind = TYPE_INTERVAL, .precision = DECIMAL_DIGITS}, STORAGE_I128},
    [TYPE_STRING] = {{.kind = TYPE_STRING}, STORAGE_STRING},
    [TYPE_BINARY] = {{.kind = TYPE_BINARY}, STORAGE_STRING},
    [TYPE_UNSUPPORTED] = {{.kind = TYPE_UNSUPPORTED}, STORAGE_BOOL},
};

const struct type *type_of(enum type_kind kind) { return &kinds[kind].type; }

static struct type *make(struct arena *arena, struct type type) {
    return arena_copy(arena, &type, sizeof type);
}

const struct type *type_decimal(struct arena *arena, int precision, int scale) {
    return make(arena, (struct type){.kind = TYPE_DECIMAL, .precision = precision, .scale = scale});
}

const struct type *type_temporal(struct arena *arena, enum type_kind kind, int scale,
                                 const char *zone) {
    return type_copy(arena, &(struct type){.kind = kind, .scale = scale, .note = zone});
}

const struct type wide_integer = {TYPE_DECIMAL, DECIMAL_DIGITS, .is_wide_integer = true};
const struct type json_text_type = {TYPE_STRING, .meaning = MEANS_JSON};
const struct type uuid_text_type = {TYPE_STRING, .meaning = MEANS_UUID};

const struct type *type_list(struct arena *arena, const struct type *element) {
    struct field *field = arena_copy(arena, &(struct field){"item", element}, sizeof *field);
    return make(arena, (struct type){.kind = TYPE_LIST, .field_count = 1, .fields = field});
}

const struct type *type_struct(struct arena *arena, const struct field *fields, int field_count) {
    return make(arena,
                (struct type){.kind = TYPE_STRUCT, .field_count = field_count, .fields = fields});
}

const struct type *type_copy(struct arena *arena, const struct type *type) {
    struct type *copy = make(arena, *type);
    struct field *fields = ARENA_NEW(arena, struct field, type->field_count);
    for (int i = 0; i < type->field_count; i++)
        fields[i] = (struct field){arena_print(arena, "%s", type->fields[i].name),
                                   type_copy(arena, type->fields[i].type)};
    copy->fields = fields;
    if (type->note) copy->note = arena_print(arena, "%s", type->note);
    return copy;
}

bool type_equal(const struct type *a, const struct type *b) {
    if (a == b) return true;
    if (a->kind != b->kind || a->precision != b->precision || a->scale != b->scale ||
        a->field_count != b->field_count ||
        strcmp(a->note ? a->note : "", b->note ? b->note : "") != 0)
        return false;
    for (int i = 0; i < a->field_count; i++) {
        if (a->kind == TYPE_STRUCT && strcmp(a->fields[i].name, b->fields[i].name) != 0)
            return false;
        if (!type_equal(a->fields[i].type, b->fields[i].type)) return false;
    }
    return true;
}

static bool mean_the_same(const struct type *a, const struct type *b) {
    for (int i = 0; a != b && i < a->field_count; i++)
        if (!mean_the_same(a->fields[i].type, b->fields[i].type)) return false;
    return a->meaning == b->meaning;
}

bool type_same(const struct type *a, const struct type *b) {
    return type_equal(a, b) && mean_the_same(a, b);
}

bool type_has_meaning(const struct type *type) {
    for (int i = 0; i < type->field_count; i++)
        if (type_has_meaning(type->fields[i].type)) return true;
    return type->meaning != MEANS_TEXT;
}

const struct type *type_without_meaning(struct arena *arena, const struct type *type) {
    if (!type_has_meaning(type)) return type;
    if (type->kind == TYPE_STRING) return type_of(TYPE_STRING);
    struct field *fields = ARENA_NEW(arena, struct field, type->field_count);
    for (int i = 0; i < type->field_count; i++)
        fields[i] =
            (struct field){type->fields[i].name, type_without_meaning(arena, type->fields[i].type)};
    struct type *copy = make(arena, *type);
    copy->fields = fields;
    return copy;
}

bool type_is_integer(const struct type *type) {
    return type->kind >= TYPE_INT8 && type->kind <= TYPE_UINT64;
}

bool type_is_exact(const struct type *type) {
    return type_is_integer(type) || type->kind == TYPE_DECIMAL;
}

bool type_is_float(const struct type *type) {
    return type->kind == TYPE_FLOAT32 || type->kind == TYPE_FLOAT64;
}

bool type_is_nested(const struct type *type) {
    return type->kind == TYPE_LIST || type->kind == TYPE_STRUCT;
}

int type_depth(const struct type *type) {
    int deepest = 0;
    for (int i = 0; i < type->field_count; i++) {
        int depth = type_depth(type->fields[i].type);
        deepest = GREATER(deepest, depth);
    }
    return deepest + 1;
}

enum storage type_storage(const struct type *type) { return kinds[type->kind].storage; }

int storage_bytes(enum storage storage) {
    static const uint8_t bytes[] = {
        [STORAGE_BOOL] = 1,  [STORAGE_I8] = 1,    [STORAGE_I16] = 2, [STORAGE_I32] = 4,
        [STORAGE_I64] = 8,   [STORAGE_U8] = 1,    [STORAGE_U16] = 2, [STORAGE_U32] = 4,
        [STORAGE_U64] = 8,   [STORAGE_I128] = 16, [STORAGE_F32] = 4, [STORAGE_F64] = 8,
        [STORAGE_STRING] = 0};
    return bytes[storage];
}

void storage_range(enum storage storage, i128 *low, i128 *high) {
    bool is_signed = (storage >= STORAGE_I8 && storage <= STORAGE_I64) || storage == STORAGE_I128;
    int bits = storage == STORAGE_BOOL ? 1 : 8 * storage_bytes(storage) - is_signed;
    *high = (i128)(((u128)1 << bits) - 1);
    *low = is_signed ? -*high - 1 : 0;
}

bool storage_is_float(enum storage storage) {
    return storage == STORAGE_F32 || storage == STORAGE_F64;
}

i128 storage_wrap(enum storage storage, i128 value) { return storage_load(storage, &value, 0); }

i128 storage_load(enum storage storage, const void *values, int64_t row) {
    i128 wide;
    switch (storage) {
    case STORAGE_I8: return ((const i8 *)values)[row];
    case STORAGE_I16: return ((const i16 *)values)[row];
    case STORAGE_I32: return ((const i32 *)values)[row];
    case STORAGE_I64: return ((const i64 *)values)[row];
    case STORAGE_U16: return ((const u16 *)values)[row];
    case STORAGE_U32:
    case STORAGE_F32: return ((const u32 *)values)[row];
    case STORAGE_U64:
    case STORAGE_F64: return ((const u64 *)values)[row];
    case STORAGE_I128: memcpy(&wide, (const u8 *)values + row * 16, sizeof wide); return wide;
    default: return ((const u8 *)values)[row];
    }
}

void storage_store(enum storage storage, void *values, int64_t row, i128 value) {
    int size_bytes = storage_bytes(storage);
    memcpy((u8 *)values + row * size_bytes, &value, (size_t)size_bytes);
}

i128 power_of_ten(int exponent) {
    i128 power = 1;
    while (exponent-- > 0) power *= 10;
    return power;
}

void type_range(const struct type *type, i128 *low, i128 *high) {
    storage_range(type_storage(type), low, high);
    if (type->kind != TYPE_DECIMAL && type->kind != TYPE_INTERVAL) return;
    *high = power_of_ten(type->precision) - 1;
    *low = -*high;
}

int type_part_count(const struct type *type) {
    int count = 1;
    for (int i = 0; i < type->field_count; i++) count += type_part_count(type->fields[i].type);
    return count;
}

bool type_is_supported(const struct type *type) {
    for (int i = 0; i < type->field_count; i++)
        if (!type_is_supported(type->fields[i].type)) return false;
    return type->kind != TYPE_UNSUPPORTED;
}
