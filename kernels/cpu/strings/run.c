// Picks the loop for an operation on strings.
#include "kernels/cpu/strings/strings.h"

bool OWN_NAME(cpu_run_strings)(struct tile tile, const struct instruction *instruction,
                               struct worker *worker) {
    if (!tile.rows) return false;
    switch (instruction->opcode) {
    case OP_json_is_valid:
    case OP_json_find:
    case OP_json_members:
    case OP_json_text: return OWN_NAME(cpu_run_json)(tile, instruction, worker);
    case OP_parse_moment:
    case OP_parse_exact:
    case OP_parse_real: return OWN_NAME(cpu_parse_strings)(tile, instruction);
    case OP_regex_matches:
    case OP_regex_group: return OWN_NAME(cpu_run_regex)(tile, instruction);
    case OP_insert_str:
    case OP_find_str: return OWN_NAME(cpu_search_strings)(tile, instruction, worker);
    case OP_to_hex:
    case OP_to_base64: return OWN_NAME(cpu_encode_strings)(tile, instruction, worker);
    case OP_repeat:
    case OP_pad:
    case OP_format_exact:
    case OP_concatenate:
    case OP_split_at_text:
    case OP_change_case: return OWN_NAME(cpu_make_strings)(tile, instruction, worker);
    default: return OWN_NAME(cpu_inspect_strings)(tile, instruction);
    }
}
