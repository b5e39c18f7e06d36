// The functions that DuckDB has and we lack. Their names are right, so no other is suggested.
#include "engine/plan/bind/functions/call.h"

const char unsupported_functions[] =
    "alias array_cross_product array_to_string_comma_default bit_position bitstring "
    "bitstring_agg can_cast_implicitly cast_to_type col_description combine constant_or_null "
    "create_sort_key current_connection_id current_query current_query_id current_schemas "
    "current_setting current_transaction_id currval damerau_levenshtein enum_code enum_first "
    "enum_last enum_range enum_range_boundary equi_width_bins favg finalize format_pg_type "
    "format_type fsum get_bit get_block_size get_type getvariable histogram_exact icu_sort_key "
    "in_search_path inet_client_addr inet_client_port inet_server_addr inet_server_port "
    "is_histogram_other_bin json_contains json_deserialize_sql json_group_structure "
    "json_merge_patch json_pretty json_serialize_plan json_serialize_sql json_structure kahan_sum "
    "list_approx_count_distinct list_bit_and list_bit_or list_bit_xor list_kurtosis "
    "list_kurtosis_pop list_sem list_skewness make_type map_to_pg_oid md5_number "
    "nextval nfc_normalize normalized_interval obj_description parse_duckdb_log_message "
    "parse_formatted_bytes remap_struct replace_type set_bit setseed shobj_description "
    "sleep_ms st_asbinary st_astext st_aswkb st_aswkt st_crs st_geomfromwkb st_intersects_extent "
    "st_setcrs stats struct_contains struct_extract_at struct_has struct_indexof struct_position "
    "struct_values sum_no_overflow sumkahan switch timetz_byte_comparable txid_current "
    "union_extract union_tag union_value unpivot_list uuid_extract_timestamp uuid_extract_version "
    "uuidv7 variant_bytes_to_variant variant_extract variant_normalize variant_to_parquet_variant "
    "variant_typeof vector_type write_log ";
