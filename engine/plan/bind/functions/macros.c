// The functions that are written in terms of others.
#include "engine/base/version.h"
#include "engine/plan/bind/functions/call.h"

const struct macro macros[] = {
    {"degrees(x float64)", "x * 57.29577951308232e0"},
    {"radians(x float64)", "x * 0.017453292519943295e0"},
    {"log(x float64)", "log10(x)"},
    {"log(base float64, x float64)", "log10(x) / log10(base)"},
    {"cot(x float64)", "1e0 / tan(x)"},
    {"signbit(x float64)", "_bits(x) < 0"},
    {"even(x float64)", "if(x < 0, -1e0, 1e0) * ceil(ceil(abs(x)) / 2) * 2"},
    {"round_even(x, digits)",
     "if(abs(x) * pow(10, digits + 1) % 10 = 5, round(x / 2, digits) * 2, round(x, digits))"},
    {"roundbankers(x, digits)", "round_even(x, digits)"},
    {"_cut(x float64, n int64)",
     "_finite_or(if(n < 0, trunc(x / pow(10, -n)) * pow(10, -n), trunc(x * pow(10, n)) / pow(10, "
     "n)), if(n < 0 and isfinite(x), 0, x))"},
    {"_finite_or(a, b)", "if(not isfinite(a), b, a)"},
    {"_product(logs, negatives, is_whole)",
     "if(is_whole, round(pow(2, logs)), pow(2, logs)) * (1 - negatives % 2 * 2)"},
    {"fdiv(x, y)", "floor(x / y)"},
    {"fmod(x, y)", "x - y * floor(x / y)"},
    {"lcm(a int64, b int64)", "abs(a // greatest(gcd(a, b), 1) * b)"},
    {"least_common_multiple(a int64, b int64)", "lcm(a, b)"},
    {"to_base(n hugeint, radix int64)",
     "_require(_to_base(n, radix), n >= 0 and radix between 2 and 36, n || ' in base ' || radix, "
     "'to_base cannot write {}. It takes numbers from 0, and bases from 2 to 36.')"},
    {"to_base(n, radix, width)",
     "repeat('0', width - strlen(to_base(n, radix))) || to_base(n, radix)"},
    {"format_bytes(n int64)", "_bytes(n::hugeint)"},
    {"_bytes(n)", "_size(n, 1024, ['KiB', 'MiB', 'GiB', 'TiB', 'PiB'], (abs(n) >= "
                  "1048576)::int32 + (abs(n) >= 1073741824)::int32 + (abs(n) >= "
                  "1099511627776)::int32 + (abs(n) >= 1125899906842624)::int32)"},
    {"formatreadablesize(n int64)", "format_bytes(n)"},
    {"pg_size_pretty(n int64)", "format_bytes(n)"},
    {"formatreadabledecimalsize(n int64)",
     "_size(n::hugeint, 1000, ['kB', 'MB', 'GB', 'TB', 'PB'], "
     "least((strlen(abs(n::hugeint)::string) - 4) // 3, 4))"},
    {"_size(n, base, units, i)",
     "if(abs(n) < base, n || if(abs(n) = 1, ' byte', ' bytes'), if(n < 0, '-', '') || "
     "_tenths(abs(n) // pow(base, greatest(i, 0))::int64 * 10 // base) || units[i + 1])"},
    {"bar(x, low, high)", "bar(x, low, high, 80)"},
    {"bar(x float64, low float64, high float64, width float64)",
     "_require(_bar(floor(8 * case when isnan(x + 0 * low + 0 * high) and not isinf(x) or x <= low "
     "then 0 when x >= high then width else width * (x - low) / (high - low) end + if(x + low + "
     "high is null, null, 0))::int64, width), width between 1 and 1000, width, 'A bar is 1 to 1000 "
     "characters wide, not {}.')"},
    {"_bar(eighths, width)",
     "_pad(repeat('█', eighths // 8) || if(eighths % 8 = 0, '', chr(9616 - eighths % 8)), "
     "greatest(floor(width)::int64, (eighths + 7) // 8), ' ', false)"},
    {"uuid()", "_known_uuid(_uuid(md5(concat(random(), random(), random()))))"},
    {"uuidv4()", "uuid()"},
    {"gen_random_uuid()", "uuid()"},
    {"_uuid(digits)", "regexp_replace(digits, '(.{8})(.{4}).(.{3}).(.{3})', '\\1-\\2-4\\3-8\\4-')"},
    {"_as_uuid(s)",
     "case when s ~ '[0-9a-f]{8}(-[0-9a-f]{4}){4}[0-9a-f]{8}' then s when s ~ '[0-9a-f]{32}' then "
     "_dashed(s) when s ~ '(?i)(-*[0-9a-f]){32}-*|\\{(-*[0-9a-f]){32}-*\\}' then "
     "_dashed(lower(translate(s, '{-}', ''))) end"},
    {"_checked_uuid(s)", "_made(_as_uuid(s), s, 'The string ''{}'' is not a UUID. Use try_cast to "
                         "get null for such rows.')"},
    {"_uuid_or_same(s)", "coalesce(_as_uuid(s), s)"},
    {"_uuid_bytes(u)", "unhex(replace(u, '-', ''))"},
    {"_as_json(s)", "if(json_valid(s), s, null)"},
    {"_checked_json(s)", "_if_json(s, s)"},
    {"_dashed(d)", "substr(d, 1, 8) || '-' || substr(d, 9, 4) || '-' || substr(d, 13, 4) || '-' || "
                   "substr(d, 17, 4) || '-' || substr(d, 21)"},
    {"_tenths(n)", "n // 10 || '.' || n % 10 || ' '"},

    {"ascii(s string)", "if(s = '', 0, unicode(s))"},
    {"chr(n int64)", "_made(_chr(n), n, 'There is no character with the number {}.')"},
    {"bit_length(s bytes)", "8 * strlen(s)"},
    {"lpad(s string, width int64, filling string)",
     "_require(_pad(s, width, filling, true), filling <> '' or length(s) >= width, s, 'There is "
     "nothing to pad ''{}'' with.')"},
    {"rpad(s string, width int64, filling string)",
     "_require(_pad(s, width, filling, false), filling <> '' or length(s) >= width, s, 'There is "
     "nothing to pad ''{}'' with.')"},
    {"lpad(s, width)", "_pad(s, width, ' ', true)"},
    {"rpad(s, width)", "_pad(s, width, ' ', false)"},
    {"strip_accents(s string)",
     "if(strlen(s) = length(s), s, _base_letters(regexp_replace(s, '\\pM', '', 'g')))"},
    {"_graphemes(s string)", "regexp_extract_all(s, "
                             "'\\r\\n|\\p{Cc}|(?:[\\x{1F1E6}-\\x{1F1FF}]{2}|.)(?:[\\pM\\x{1160}-"
                             "\\x{11FF}\\x{200C}\\x{1F3FB}-\\x{1F3FF}\\x{E0020}-\\x{E007F}]|\\x{"
                             "200D}[\\x{2190}-\\x{2BFF}\\x{1F000}-\\x{1FAFF}]?)*')"},
    {"length_grapheme(s)", "len(_graphemes(s))"},
    {"left_grapheme(s, n int64)",
     "if(s is null or n is null, null, _joined(_graphemes(s)[:n - (n < 0)::int32]))"},
    {"right_grapheme(s, n int64)", "if(s is null or n is null, null, if(n = 0, '', "
                                   "_joined(_graphemes(s)[(n < 0)::int32 - n:])))"},
    {"substring_grapheme(s, i)", "substring_grapheme(s, i, 4294967295)"},
    {"substring_grapheme(s, i int64, n int64)",
     "if(s is null or i + n is null, null, _stretch(_graphemes(s), if(i < 0, "
     "greatest(length_grapheme(s) + i + 1, 1), i), n))"},
    {"_stretch(l, i, n)",
     "_joined(l[greatest(i + least(n, 0), 1):greatest(i + greatest(n, 0) - 1, 0)])"},
    {"_joined(l)", "coalesce(array_to_string(l, ''), '')"},
    {"parse_path(s string)", "regexp_extract_all(s, '^[/\\\\]|[^/\\\\]+')"},
    {"parse_dirname(s string)",
     "if(s ~ '(?s)[/\\\\].*', s[1], regexp_extract(s, '^([^/\\\\]*)[/\\\\]', 1))"},
    {"parse_dirpath(s string)",
     "if(s in ('/', '\\'), s, regexp_extract(s, '(?s)^(.*)[/\\\\]', 1))"},
    {"parse_filename(s string)", "split_part(split_part(s, '/', -1), '\\', -1)"},
    {"parse_filename(s, trims bool)", "if(trims, _stem(parse_filename(s)), parse_filename(s))"},
    {"_stem(name)",
     "if(contains(name, '.'), left(name, -1 - length(split_part(name, '.', -1))), name)"},
    {"like_escape(s, p, e)", "s like p escape e"},
    {"not_like_escape(s, p, e)", "s not like p escape e"},
    {"ilike_escape(s, p, e)", "s ilike p escape e"},
    {"not_ilike_escape(s, p, e)", "s not ilike p escape e"},
    {"hamming(a string, b string)",
     "_require(_mismatches(a, b), strlen(a) = strlen(b), a, 'hamming needs strings of equal "
     "length, which ''{}'' and its partner are not.')"},
    {"mismatches(a string, b string)", "hamming(a, b)"},
    {"jaccard(a string, b string)", "_require(_jaccard(a, b), strlen(a) * strlen(b) > 0, '', "
                                    "'jaccard needs strings that are not empty.')"},
    {"jaro_similarity(a, b)", "_jaro(a, b, false)"},
    {"jaro_winkler_similarity(a, b)", "_jaro(a, b, true)"},
    {"md5_number_upper(s bytes)", "_little_endian(md5(s)[1:16])"},
    {"md5_number_lower(s bytes)", "_little_endian(md5(s)[17:32])"},
    {"_little_endian(d)", "('0x' || d[15:16] || d[13:14] || d[11:12] || d[9:10] || d[7:8] || "
                          "d[5:6] || d[3:4] || d[1:2])::uint64"},
    {"decode(b binary)", "_made(_decode(b), b, 'The bytes {} are not UTF-8. Cast them to a string "
                         "to see them with escapes.')"},
    {"url_decode(s string)", "_made(_url_decode(s), s, 'The escapes of ''{}'' are not UTF-8.')"},
    {"unhex(s string)",
     "_made(_decoded_bytes(_from_digits(s, 4)), s, 'The string ''{}'' is not hexadecimal.')"},
    {"from_hex(s string)", "unhex(s)"},
    {"unbin(s string)",
     "_made(_decoded_bytes(_from_digits(s, 1)), s, 'The string ''{}'' is not zeros and ones.')"},
    {"from_binary(s string)", "unbin(s)"},
    {"from_base64(s string)",
     "_made(_decoded_bytes(_from_base64(s)), s, 'The string ''{}'' is not base64.')"},
    {"_made(result, x, message)", "_require(result, x is null or result is not null, x, message)"},
    {"string_split(s string, separator string)",
     "if(separator is null and s is not null, [s], _split(s, separator))"},
    {"str_split(s string, separator string)", "string_split(s, separator)"},
    {"string_to_array(s string, separator string)", "string_split(s, separator)"},
    {"split(s string, separator string)", "string_split(s, separator)"},

    {"regexp_matches(s, p)", "regexp_matches(s, p, '')"},
    {"regexp_full_match(s, p)", "regexp_full_match(s, p, '')"},
    {"regexp_replace(s, p, replacement)", "regexp_replace(s, p, replacement, '')"},
    {"string_split_regex(s, p)", "string_split_regex(s, p, '')"},
    {"str_split_regex(s, p)", "string_split_regex(s, p)"},
    {"regexp_split_to_array(s, p)", "string_split_regex(s, p)"},
    {"string_split_regex(s, p, options)",
     "if(p is null and s is not null, [s], _regexp_split(s, p, options))"},
    {"str_split_regex(s, p, options)", "string_split_regex(s, p, options)"},
    {"regexp_split_to_array(s, p, options)", "string_split_regex(s, p, options)"},
    {"regexp_escape(s string)", "regexp_replace(s, '[^\\w\\x{80}-\\x{10FFFF}]', '\\\\\\0', 'g')"},

    {"_if_json(result, j)", "_require(result, json_valid(j), j, 'The string ''{}'' is not JSON, or "
                            "nests deeper than 128. Keep such rows out with json_valid.')"},
    {"_json_real(x float64)", "case when x = 0 or abs(x) >= 1e-4 and abs(x) < 1e15 then x::string "
                              "when isfinite(x) then _json_tidy(x::string) when isnan(x) then "
                              "'NaN' when x > 0 then 'Infinity' when x < 0 then '-Infinity' end"},
    {"_json_token(t)",
     "case when t in ('[', ']', '{', '}', ',', ':') then t when lower(t) = 'null' then 'null' when "
     "strlen(t) > 1 and t[1] in ('''', '\"') and t[-1] = t[1] then "
     "_json_quote(regexp_replace(t[2:-2], '(?s)\\\\(.)', '\\1', 'g')) else _json_quote(t) end"},
    {"_json_pairs(j, keys)",
     "'[' || coalesce(array_to_string(list_transform(_json_members(j, false), (v, i) -> "
     "'{\"key\":' || keys[i] || ',\"value\":' || v || '}'), ','), '') || ']'"},
    {"_json_each(j string)", "_json_each(j, '$')"},
    {"_json_each(j string, p string)", "_json_entries(json_extract(j, p), json_keys(j, p), "
                                       "if(starts_with(p, '$'), p, '$.\"' || p || '\"'))"},
    {"_json_entries(j, keys, path)",
     "if(left(j, 1) in ('{', '['), list_transform(_json_members(j, false), (v, i) -> "
     "_json_entry(v, coalesce(keys[i], (i - 1)::string), path || if(len(keys) > 0, '.' || keys[i], "
     "'[' || (i - 1) || ']'), path)), if(j is null, null, [_json_entry(j, null::string, path, "
     "path)]))"},
    {"_json_entry(v, k, whole, path)",
     "{'key': k, 'value': _known_json(v), 'type': _json_type(v), 'atom': "
     "json_value(v, '$'), 'fullkey': whole, 'path': path}"},
    {"_json_type(v)",
     "case left(v, 1) when '{' then 'OBJECT' when '[' then 'ARRAY' when '\"' then 'VARCHAR' when "
     "'t' then 'BOOLEAN' when 'f' then 'BOOLEAN' else case when v = 'null' then 'NULL' when v ~ "
     "'\\d+' and try_cast(v as uint64) is not null then 'UBIGINT' when v ~ '-\\d+' and try_cast(v "
     "as int64) is not null then 'BIGINT' when v is not null then 'DOUBLE' end end"},

    {"list_position(l list, x)",
     "list_min(list_transform(l, (e, i) -> if(e is not distinct from x, i, null)))::int32"},
    {"list_indexof(l list, x)", "list_position(l, x)"},
    {"array_position(l list, x)", "list_position(l, x)"},
    {"array_indexof(l list, x)", "list_position(l, x)"},
    {"list_distinct(l list)", "_each_once(list_sort(_not_null(l)))"},
    {"array_distinct(l list)", "list_distinct(l)"},
    {"_each_once(l)", "list_filter(l, (e, i) -> i = 1 or e <> l[i - 1])"},
    {"_not_null(l)", "list_filter(l, e -> e is not null)"},
    {"list_unique(l list)", "len(list_distinct(l))"},
    {"array_unique(l list)", "list_unique(l)"},
    {"list_reverse(l list)", "list_transform(l, (e, i) -> l[-i])"},
    {"array_reverse(l list)", "list_reverse(l)"},
    {"list_prepend(x, l)", "list_concat([x], l)"},
    {"array_prepend(x, l)", "list_prepend(x, l)"},
    {"array_push_front(l, x)", "list_concat([x], l)"},
    {"array_pop_back(l list)", "l[:-2]"},
    {"array_pop_front(l list)", "l[2:]"},
    {"list_has_any(a list, b list)", "if(b is null, null, list_any(a, e -> list_contains(b, e)))"},
    {"array_has_any(a list, b list)", "list_has_any(a, b)"},
    {"list_has_all(a list, b list)",
     "if(a is null, null, list_all(_not_null(b), e -> list_contains(a, e)))"},
    {"array_has_all(a list, b list)", "list_has_all(a, b)"},
    {"list_intersect(a list, b list)", "list_filter(list_distinct(a), e -> list_contains(b, e))"},
    {"array_intersect(a list, b list)", "list_intersect(a, b)"},
    {"list_select(l list, places list)",
     "if(l is null, null, list_transform(places, i -> if(i > 0, l[i], null)))"},
    {"array_select(l list, places list)", "list_select(l, places)"},
    {"list_where(l list, mask list)",
     "list_select(l, _not_null(list_transform(mask, (e, i) -> if(e, i, null))))"},
    {"array_where(l list, mask list)", "list_where(l, mask)"},
    {"list_resize(l list, n int64)", "list_resize(l, n, null)"},
    {"array_resize(l list, n int64)", "list_resize(l, n)"},
    {"list_resize(l list, n int64, x)", "if(l is null, null, list_transform(_count_up(coalesce(n, "
                                        "0)), i -> if(i < len(l), l[i + 1], x)))"},
    {"array_resize(l list, n int64, x)", "list_resize(l, n, x)"},
    {"list_count(l list)", "list_count_if(l, e -> e is not null)"},
    {"array_length(l list, dimension int64)", "_require(len(l), dimension = 1, dimension, "
                                              "'array_length of dimension {} is not supported.')"},
    {"list_first(l list)", "l[1]"},
    {"list_last(l list)", "l[-1]"},
    {"list_any_value(l list)", "_not_null(l)[1]"},
    {"list_mean(l list)", "list_avg(l)"},
    {"list_string_agg(l list)", "list_string_agg(l, ',')"},
    {"list_string_agg(l list, separator)", "if(len(l) = 0, null, array_to_string(l, separator))"},
    // Where the runs of a sorted list without nulls start. It has no `i - 1`, which could fail for
    // all that the planner knows, so a lambda that reads it does not work it out for each element.
    {"_starts(l)", "_not_null(list_transform(l, (e, i) -> if(e is distinct from list_prepend(null, "
                   "l)[i], i, null)))"},
    // Of such a list: a map from each value to how often it comes.
    {"_runs(l)", "_runs(l, _starts(l))"},
    {"_runs(l, starts)", "list_transform(starts, (s, k) -> {'key': l[s], 'value': "
                         "(coalesce(starts[k + 1], len(l) + 1) - s)::uint64})"},
    // Of the bins' sorted bounds, and such a map of the bins' places.
    {"_binned(bounds, m, beyond)",
     "list_filter(list_transform(list_append(bounds, beyond), (b, i) -> {'key': b, 'value': "
     "coalesce(map_extract_value(m, i), 0)}), (e, i) -> i <= len(bounds) or e.value > 0)"},
    {"list_histogram(l list)", "if(list_count(l) > 0, _runs(list_sort(_not_null(l))), null)"},
    {"_entropy(m, n)", "list_sum(list_transform(m, e -> e.value / n * log2(n / e.value)))"},
    {"list_entropy(l list)",
     "if(l is null, null, coalesce(_entropy(list_histogram(l), list_count(l)), 0))"},
    {"_most_frequent(m, k)", "list_transform(list_sort(list_transform(m, e -> (-e.value::int64, "
                             "e.key)))[:greatest(k, 0)], e -> e.v2)"},
    {"list_mode(l list)", "_mode(l, list_grade_up(l)[:list_count(l)])"},
    {"_mode(l, places)",
     "l[_mode(places, _starts(list_transform(places, p -> l[p])), len(places))]"},
    {"_mode(places, starts, n)", "list_min(list_transform(starts, (s, k) -> (s - coalesce(starts[k "
                                 "+ 1], n + 1)) * 4294967296 + places[s])) & 4294967295"},
    {"list_mad(l list)", "_deviation(list_sort(_not_null(l)))"},
    // Of a sorted list: how far from `m` its `k` nearest elements reach. Those are neighbours.
    {"_reach(l, m, k)",
     "list_min(list_transform(l[k:], (e, i) -> greatest(abs(e - m), abs(l[i] - m))))"},
    {"list_product(l list)",
     "_product(list_sum(list_transform(l, e -> log2(abs(e)))), list_count_if(l, e -> signbit(e)), "
     "list_all(_not_null(l), e -> e = floor(e)))"},
    {"list_grade_up(l list)",
     "list_transform(list_sort(list_transform(l, (e, i) -> (e, i))), p -> p.v2)"},
    {"array_grade_up(l list)", "list_grade_up(l)"},
    {"grade_up(l list)", "list_grade_up(l)"},
    {"list_slice(l list, a int64, b int64, step int64)",
     "_require(list_filter(case when step > 0 then l[a:b] when step <= 0 then list_reverse(l[b:a]) "
     "end, (e, i) -> (i - 1) % step = 0), step <> 0, step, 'The step of a slice cannot be {}.')"},
    {"array_slice(l, a, b, step)", "list_slice(l, a, b, step)"},
    {"list_var_pop(l list)", "_squares(l, list_avg(l)) / list_count(l)"},
    {"list_var_samp(l list)", "_squares(l, list_avg(l)) / nullif(list_count(l) - 1, 0)"},
    {"list_stddev_pop(l list)", "sqrt(list_var_pop(l))"},
    {"list_stddev_samp(l list)", "sqrt(list_var_samp(l))"},
    {"_squares(l, mean)", "list_sum(list_transform(l, e -> (e - mean) ^ 2))"},
    {"list_dot_product(a list, b list)",
     "_over_pairs(list_transform(zip(x := a, y := b), e -> e.x::float64 * e.y))"},
    {"list_inner_product(a list, b list)", "list_dot_product(a, b)"},
    {"array_dot_product(a list, b list)", "list_dot_product(a, b)"},
    {"array_inner_product(a list, b list)", "list_dot_product(a, b)"},
    {"list_distance(a list, b list)",
     "sqrt(_over_pairs(list_transform(zip(x := a, y := b), e -> (e.x::float64 - e.y) ^ 2)))"},
    {"array_distance(a list, b list)", "list_distance(a, b)"},
    {"list_cosine_similarity(a list, b list)",
     "list_dot_product(a, b) / sqrt(list_dot_product(a, a) * list_dot_product(b, b))"},
    {"array_cosine_similarity(a list, b list)", "list_cosine_similarity(a, b)"},
    {"list_cosine_distance(a list, b list)", "1 - list_cosine_similarity(a, b)"},
    {"array_cosine_distance(a list, b list)", "list_cosine_distance(a, b)"},
    {"_over_pairs(l)", "_require(if(len(l) = 0, 0, list_sum(l)), list_count(l) = len(l), '', 'A "
                       "vector holds a null. Fill it in with list_transform and coalesce.')"},
    {"list_negative_dot_product(a list, b list)", "-list_dot_product(a, b)"},
    {"list_negative_inner_product(a list, b list)", "-list_dot_product(a, b)"},
    {"array_negative_dot_product(a list, b list)", "-list_dot_product(a, b)"},
    {"array_negative_inner_product(a list, b list)", "-list_dot_product(a, b)"},
    {"map()", "map([], [])"},
    {"map_contains_entry(m list, k, v)",
     "list_any(m, e -> e.key = k and e.value is not distinct from v)"},
    {"map(keys list, items list)", "zip(key := keys, value := items)"},
    {"map_keys(m list)", "list_transform(m, e -> e.key)"},
    {"map_values(m list)", "list_transform(m, e -> e.value)"},
    {"map_entries(m list)", "m"},
    {"map_from_entries(m list)", "map_entries(m)"},
    {"map_contains(m list, k)", "list_contains(map_keys(m), k)"},
    {"map_contains_value(m list, v)", "list_contains(map_values(m), v)"},
    {"map_concat(a list, b list)",
     "list_concat(list_transform(a, e -> {'key': e.key, 'value': if(map_contains(b, e.key), "
     "map_extract_value(b, e.key), e.value)}), list_filter(b, e -> map_contains(a, e.key) is not "
     "true))"},
    {"map_extract(m list, k)", "map_values(list_filter(m, e -> e.key = k))"},
    {"element_at(m list, k)", "map_extract(m, k)"},
    {"map_extract_value(m list, k)", "map_extract(m, k)[1]"},
    {"cardinality(m list)", "len(m)"},
    {"_series(a int64, b int64, step int64, closed)",
     "list_transform(_count_up(_steps(a, b, step, closed)), i -> a + i * step)"},
    {"_steps(a, b, step, closed)", "if(step = 0, 0 * a * b, ((b::hugeint - a) * "
                                   "sign(step) + closed + abs(step) - 1) // abs(step))::int64"},
    {"_time_series(a, b, step, closed)",
     "_require(_time_steps(a, b, step, closed, _length(step)), _months(step) = 0 or _length(step) "
     "= _months(step) * 2592000000000 and _days(step) = 0, step, 'A series with a step of {} is "
     "not supported. Use months alone, or none.')"},
    // Days and months vary in length, so some more steps are tried than their usual lengths allow.
    {"_time_steps(a, b, step, closed, us)",
     "list_filter(list_transform(_count_up(_steps(0, (date_diff('us', a, b) * if(_months(step) = "
     "0, 1, 1.08))::int64, us, 1) + abs(sign(us))), i -> _stepped(a, step, i)), t -> if(us > 0, t "
     "< b, t > b) or t = b and closed = 1)"},
    // As when the steps are added one by one, the day of the month stays that of the shortest so
    // far.
    {"_stepped(a, step, i)",
     "if(_months(step) = 0 or day(a) <= 28 or i = 0, a + step * i, _on_day(a + step * i, "
     "list_min(list_transform(_count_up(least(i, 400)), j -> day(a + step * (j + 1))))))"},
    {"_on_day(t, d)", "t + to_days(d - day(t))"},

    {"current_schema()", "'main'"},
    {"current_database()", "'" DATABASE_NAME "'"},
    {"_subscripts(l list, dimension int64)",
     "generate_series(1, if(dimension = 1, len(l), error('generate_subscripts takes only the "
     "dimension 1.')))"},
    {"current_user()", "current_database()"},
    {"current_role()", "current_user()"},
    {"session_user()", "current_user()"},
    {"user()", "current_user()"},
    {"version()", "'v" SLUICE_VERSION "'"},
    {"pg_typeof(x)", "lower(_sql_typeof(x))"},
    {"current_catalog()", "current_database()"},

    {"current_date()", "now()::date"},
    {"today()", "now()::date"},
    {"current_time()", "now()::time"},
    {"get_current_time()", "now()::time"},
    {"current_localtime()", "now()::time"},
    {"localtime()", "now()::time"},
    {"current_localtimestamp()", "now()::timestamp"},
    {"localtimestamp()", "now()::timestamp"},
    {"ago(i interval)", "now() - i"},
    {"date_add(t, i)", "t + i"},
    {"era(t)", "(year(t) > 0)::int64"},
    {"yearweek(t)", "isoyear(t) * 100 + if(isoyear(t) > 0, week(t), -week(t))"},
    {"julian(t timestamp)", "(t::date - date 'epoch') + 2440588 + _day_us(t) / 864e8"},
    {"_day_us(t)", "epoch_us(try_cast(t as time))"},
    {"timezone_hour(t)", "timezone(t) // 3600"},
    {"timezone_minute(t)", "timezone(t) // 60 % 60"},
    {"dayname(d date)", "['Sunday', 'Monday', 'Tuesday', 'Wednesday', 'Thursday', 'Friday', "
                        "'Saturday'][dayofweek(d) + 1]"},
    {"monthname(d date)", "['January', 'February', 'March', 'April', 'May', 'June', 'July', "
                          "'August', 'September', 'October', 'November', 'December'][month(d)]"},
    {"last_day(d date)", "d + (days_in_month(d) - day(d))"},
    {"days_in_month(d date)", "32 - day(d - day(d) + 32)"},
    {"make_time(h int64, m int64, s float64)",
     "_require(time '00:00' + to_microseconds((h * 60 + m) * 60000000 + round(s * 1e6)::int64), "
     "h between 0 and 23 and m between 0 and 59 and s >= 0 and s <= 60, h || ':' || m || ':' || s, "
     "'There is no time {}.')"},
    {"make_timestamp(us int64)", "epoch_us(us)"},
    {"make_timestamp_ms(ms int64)", "epoch_ms(ms)"},
    {"make_timestamp(y, m, d, h, minutes, s)", "make_date(y, m, d) + make_time(h, minutes, s)"},
    {"make_timestamptz(us int64)", "timezone('UTC', epoch_us(us))"},
    {"make_timestamptz(y, m, d, h, minutes, s)",
     "make_timestamp(y, m, d, h, minutes, s)::timestamptz"},
    {"make_timestamptz(y, m, d, h, minutes, s, name)",
     "timezone(name, make_timestamp(y, m, d, h, minutes, s))"},
    {"age(t)", "age(current_date(), t)"},
    {"age(a timestamp, b timestamp)",
     "if(a >= b, _age(a, b, _day_us(a) - _day_us(b)), -_age(b, a, _day_us(b) - _day_us(a)))"},
    // Each field borrows from the one before it, and a month is as long as that of `b`.
    {"_age(a, b, us)", "_age(date_diff('month', b, a), day(a) - day(b) - (us < 0)::int32, us + "
                       "if(us < 0, 86400000000, 0), b)"},
    {"_age(m, d, us, b)", "_interval(m - (d < 0)::int32, d + if(d < 0, days_in_month(b), 0), us)"},
    {"_whole_months(a, b)",
     "date_diff('month', a, b) - (a + to_months(date_diff('month', a, b)) > b)::int32"},
    {"_whole_days(a, b)",
     "date_diff('day', a, b) - (a + to_days(date_diff('day', a, b)) > b)::int32"},
    {"_distance(us)", "_interval(0, us // 86400000000, us % 86400000000)"},
    {"_distance(a, b, d)", "_interval(0, d, if(d >= 0, date_diff('us', a + to_days(d), b), "
                           "date_diff('us', a, b - to_days(d))))"},
    // The fraction of a month spills into days, and that of a day into microseconds.
    {"_scaled(i, x float64)", "_scaled(_months(i) * x, _days(i) * x, _microseconds(i) * x)"},
    {"_scaled(m, d, us)", "_scaled(trunc(m), d, us, round((m - trunc(m)) * 30, 6))"},
    {"_scaled(m, d, us, spilt)", "_spilt(m, trunc(d) + trunc(spilt), us, round((d - trunc(d) + "
                                 "spilt - trunc(spilt)) * 86400, 6))"},
    {"_spilt(m, d, us, s)",
     "_interval(m::int64, (d + trunc(s / 86400))::int64, (us + s % 86400 * 1e6)::int64)"},
    {"_shared(m, d, us, n)", "_interval(m // n, d // n + m % n * 30 // n, (us + (d % n + m % n * "
                             "30 % n) * 86400000000) // n)"},
    {"_zone(name)",
     "_require(_zone_number(name), name is null or _zone_number(name) is not null, name, "
     "'\"{}\" is not a time zone. Name one as tzdata does, such as ''Europe/Berlin''.')"},
    {"_zone_shifted(zone, us, is_local)",
     "us + if(is_local, -1000000, 1000000) * _zone_offset(zone, us // 1000000 - (us % 1000000 < "
     "0)::int32, is_local)"},
    {0},
};
