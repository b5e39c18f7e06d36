// Each entry of a page has two levels. Its repetition level tells which list it continues, and its
// definition level how far down the path it is neither null nor empty. A row may go on in the next
// page, so the entries from the last row's start on wait for the next batch.
#include "engine/formats/parquet/nested_column.hh"

#include "engine/formats/parquet/leaf_values.hh"

#include <arrow/array.h>

#include <algorithm>

extern "C" {
#include "engine/base/clones.h"
#include "engine/formats/bitmap.h"
}

using arrow::Status;
using bridge::require;
using bridge::reused_buffer;

namespace {

constexpr int64_t PIECE_ENTRIES = 1 << 14;

struct entry_levels {
    const uint32_t *repetitions, *definitions;
    int64_t count;
};

// The entries that start a slot of one array on the path.
struct slot_rule {
    uint32_t most_repetition, least_definition;

    bool holds(const entry_levels &entries, int64_t i) const {
        return (entries.repetitions[i] <= most_repetition) &
               (entries.definitions[i] >= least_definition);
    }
};

BLOCK_LOOP int64_t count_slots(entry_levels entries, slot_rule rule) {
    int64_t count = 0;
    for (int64_t i = 0; i < entries.count; i++) count += rule.holds(entries, i);
    return count;
}

// These two write one item past the last slot.
void flag_slots(entry_levels entries, slot_rule rule, uint32_t valid_from,
                uint8_t *__restrict valid) {
    for (int64_t i = 0; i < entries.count; i++) {
        *valid = entries.definitions[i] >= valid_from;
        valid += rule.holds(entries, i);
    }
}

void find_offsets(entry_levels entries, slot_rule lists, slot_rule elements,
                  int64_t *__restrict offsets) {
    int64_t offset = 0;
    for (int64_t i = 0; i < entries.count; i++) {
        *offsets = offset;
        offsets += lists.holds(entries, i);
        offset += elements.holds(entries, i);
    }
    *offsets = offset;
}

struct path_node {
    bool is_list;
    slot_rule slots;
    uint32_t valid_from; // the least definition level of a slot that is not null
    std::shared_ptr<arrow::DataType> type;
    reused_buffer valid, offsets;
};

class nested_batches final : public arrow::RecordBatchReader {
  public:
    nested_batches(const bridge::column_chunk &chunk,
                   std::span<const parquet::arrow::SchemaField *const> path,
                   std::shared_ptr<arrow::DataType> type)
        : entries_left(chunk.footer->RowGroup(chunk.group)->ColumnChunk(chunk.leaf)->num_values()),
          pages(chunk, 0), values(chunk, type), repetitions(chunk.memory),
          definitions(chunk.memory) {
        for (auto field = path.rbegin(); field != path.rend(); field++) {
            const auto &levels = (*field)->level_info;
            const bool is_list = arrow::is_list_like((*field)->field->type()->id());
            if (is_list)
                type = arrow::large_list(type);
            else if (!nodes.empty())
                type = arrow::struct_({arrow::field("", type)});
            // Arrow gives a list the levels of an entry that has one of its elements.
            nodes.push_back({is_list,
                             {static_cast<uint32_t>(levels.rep_level - is_list),
                              static_cast<uint32_t>(levels.repeated_ancestor_def_level)},
                             static_cast<uint32_t>(levels.def_level - is_list),
                             type,
                             reused_buffer(chunk.memory),
                             reused_buffer(chunk.memory)});
        }
        batch_schema = arrow::schema({arrow::field("", type)});
    }

    std::shared_ptr<arrow::Schema> schema() const override { return batch_schema; }

    Status ReadNext(std::shared_ptr<arrow::RecordBatch> *out) override {
        *out = nullptr;
        int64_t whole_count = 0;
        while (entries_left > 0 && !whole_count) whole_count = read_piece();
        if (!whole_count) return Status::OK();
        require(waiting(0).repetitions[0] == 0);
        auto array = make_array(waiting(0, whole_count));
        *out = arrow::RecordBatch::Make(batch_schema, array->length, {array});
        waiting_count -= whole_count;
        for (reused_buffer *levels : {&repetitions, &definitions}) {
            auto *start = levels->held->mutable_data_as<uint32_t>();
            std::copy(start + whole_count, start + whole_count + waiting_count, start);
        }
        return Status::OK();
    }

  private:
    entry_levels waiting(int64_t first, int64_t count = 0) const {
        return {repetitions.held->data_as<uint32_t>() + first,
                definitions.held->data_as<uint32_t>() + first, count};
    }

    void read_levels(hybrid *from, int64_t count, uint32_t most, reused_buffer *into) const {
        constexpr int64_t LEVEL_BYTES = sizeof(uint32_t);
        auto *out = reinterpret_cast<uint32_t *>(
                        into->reserve((waiting_count + count + HYBRID_SLACK_VALUES) * LEVEL_BYTES,
                                      waiting_count * LEVEL_BYTES)) +
                    waiting_count;
        if (from->width)
            require(hybrid_read(from, count, out) && hybrid_greatest(out, count) <= most);
        else
            std::fill_n(out, count, 0);
    }

    // Returns how many of the waiting entries are known to make up whole rows.
    int64_t read_piece() {
        while (page.is_dictionary || !page.count) values.enter(page = pages.next());
        require(page.count > 0 && page.count <= entries_left);
        const int64_t first = waiting_count, count = std::min<int64_t>(page.count, PIECE_ENTRIES);
        const slot_rule with_value = {nodes[0].slots.most_repetition, nodes[0].valid_from};
        read_levels(&page.repetitions, count, with_value.most_repetition, &repetitions);
        read_levels(&page.definitions, count, with_value.least_definition, &definitions);
        const entry_levels piece = waiting(first, count);
        values.read(count_slots(piece, with_value));
        page.count -= static_cast<int>(count);
        entries_left -= count;
        waiting_count += count;
        if (!entries_left) return waiting_count;
        for (int64_t i = count - 1; i >= 0; i--)
            if (!piece.repetitions[i]) return first + i;
        return 0;
    }

    std::shared_ptr<arrow::ArrayData> make_array(entry_levels entries) {
        std::shared_ptr<arrow::ArrayData> array;
        slot_rule below = {};
        for (path_node &node : nodes) {
            const int64_t count = count_slots(entries, node.slots);
            const int64_t present =
                count_slots(entries, {node.slots.most_repetition, node.valid_from});
            if (present < count)
                flag_slots(entries, node.slots, node.valid_from, node.valid.reserve(count + 1));
            if (!array) {
                array = values.take(count, present, &node.valid);
            } else {
                array =
                    arrow::ArrayData::Make(node.type, count, {nullptr}, {array}, count - present);
                if (present < count) {
                    array->buffers[0] = node.valid.held;
                    bitmap_of_flags(node.valid.held->data(), count,
                                    node.valid.held->mutable_data());
                }
            }
            if (node.is_list) {
                find_offsets(entries, node.slots, below,
                             node.offsets.reserve_items<int64_t>(count + 1));
                array->buffers.push_back(node.offsets.held);
            }
            below = node.slots;
        }
        return array;
    }

    std::vector<path_node> nodes; // from the leaf up
    std::shared_ptr<arrow::Schema> batch_schema;
    int64_t entries_left, waiting_count = 0;
    bridge::page_reader pages;
    bridge::page page = {}; // what is left of it
    bridge::leaf_values values;
    reused_buffer repetitions, definitions;
};

} // namespace

bridge::batches bridge::read_nested_column(const column_chunk &chunk,
                                           std::span<const parquet::arrow::SchemaField *const> path,
                                           const std::shared_ptr<arrow::DataType> &type) {
    return std::make_shared<nested_batches>(chunk, path, type);
}
