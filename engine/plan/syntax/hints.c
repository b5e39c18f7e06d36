#include "engine/plan/syntax/hints.h"

#include <string.h>
#include <strings.h>

#include "engine/base/status.h"

static const struct hint {
    enum hint_topic topic;
    const char *words, *sentence; // each of the words ends with a space
} hints[] = {
    {HINT_KEY, "query ", " A query is written {\"sql\": \"select ...\"}."},
    {HINT_KEY, "table source ", " Name the source with \"from\"."},
    {HINT_KEY, "where having ", " Use a \"filter\" step."},
    {HINT_KEY, "group group_by groupby agg ",
     " Groups are written {\"aggregate\": [\"sum(x)\"], \"by\": [\"key\"]}."},
    {HINT_KEY, "distinct unique ",
     " For distinct rows, write {\"aggregate\": [], \"by\": [\"x\", \"y\"]}."},
    {HINT_KEY, "order order_by orderby sort_by ",
     " Write a step such as {\"sort\": [\"x desc\"]}."},
    {HINT_KEY, "explode ", " Write a step such as {\"unnest\": \"list\", \"as\": \"element\"}."},
    {HINT_KEY, "rename drop ",
     " Write a step such as {\"select\": [\"* exclude (old)\", \"old as new\"]}."},

    {HINT_FUNCTION, "unnest explode ",
     " It is a step: {\"unnest\": \"list\", \"as\": \"element\"}. In SQL, \"unnest\" belongs in a "
     "select list or in \"from\"."},
    {HINT_FUNCTION, "size num list_length ", " len(l) counts a list's elements."},
    {HINT_FUNCTION, "arrays_zip ", " Use list_zip, or zip(a := l1, b := l2)."},
    {HINT_FUNCTION, "any all ",
     " To test a list's elements, use list_any(l, x -> x > 0) or list_all."},
    {HINT_FUNCTION, "regexp_like rlike ", " Use regexp_matches."},
    {HINT_FUNCTION, "to_char to_date date_format ", " Use strftime or strptime."},

    {HINT_FUNCTION, "nvl isnull zeroifnull ", " Use coalesce."},
    {HINT_FUNCTION, "iif iff nvl2 ", " Use if(condition, a, b)."},
    {HINT_FUNCTION, "dateadd timestampadd add_months ",
     " Add an interval, as in t + interval 3 days."},
    {HINT_FUNCTION, "getdate sysdate curdate ", " Use now() or current_date."},
    {HINT_FUNCTION, "charindex locate ", " Use strpos(s, part)."},
    {HINT_FUNCTION, "convert to_number to_varchar ", " Write cast(x as TYPE)."},
    {HINT_FUNCTION, "btrim ", " Use trim."},
    {HINT_FUNCTION, "json_agg jsonb_agg json_arrayagg ", " Use json_group_array."},
    {HINT_FUNCTION, "width_bucket ", " Write floor((x - low) / width), or histogram(x, bounds)."},
    {HINT_FUNCTION, "equi_width_bins ", " Give the bounds as a list, such as range(0, 100, 10)."},
    {HINT_FUNCTION, "every ", " Use bool_and."},
    {HINT_FUNCTION, "safe_divide div0 ", " Write a / nullif(b, 0)."},
    {HINT_FUNCTION, "safe_cast ", " Use try_cast."},
    {HINT_FUNCTION, "fsum kahan_sum sumkahan favg ", " A sum or mean of decimals is exact."},

    {HINT_TYPE, "timetz time ", " Use time, or a timestamp with a zone."},
    {HINT_TYPE, "uhugeint varint bignum ", " The widest integer is hugeint, of 38 digits."},
    {HINT_TYPE, "bit bitstring ", " Use an integer with the bit operators, or a blob."},
    {HINT_TYPE, "enum ", " Use varchar. Strings that repeat are stored as codes."},
    {HINT_TYPE, "union variant ", " Use a struct, or JSON in a string."},
    {HINT_TYPE, "geometry ", " Keep it as a blob."},

    {HINT_TOKEN, "! ",
     " Conditions are joined with the words and, or and not. A factorial is factorial(n)."},
    {HINT_TOKEN, "` ", " A name takes double quotes, as in \"Total Price\"."},
    {HINT_TOKEN, "distinct ",
     " In SQL, \"distinct\" comes right after \"select\". In steps, write {\"aggregate\": [], "
     "\"by\": [\"x\", \"y\"]}."},
    {HINT_TOKEN, "select ",
     " A subquery takes brackets, and two queries take \"union\", \"intersect\", \"except\" or "
     "\";\" between them."},
    {HINT_TOKEN, ": % ", " A parameter is written $name, $1 or ?."},
    {HINT_TOKEN, "~* !~* ", " To ignore case, write regexp_matches(s, pattern, 'i')."},
    {HINT_TOKEN, "regexp rlike ", " Write regexp_matches(s, pattern)."},
    {HINT_TOKEN, "separator ", " Write string_agg(x, ', ' order by x)."},
    {HINT_TOKEN, "outer ", " An outer join starts with \"left\", \"right\" or \"full\"."},
    {HINT_TOKEN, "apply ", " Write \"cross join lateral\"."},
};

const char *hint_about(enum hint_topic topic, const char *word) {
    size_t word_bytes = strlen(word);
    for (size_t i = 0; i < COUNT_OF(hints); i++)
        for (const char *at = hints[i].words; hints[i].topic == topic && *at;
             at = strchr(at, ' ') + 1)
            if (strcspn(at, " ") == word_bytes && strncasecmp(at, word, word_bytes) == 0)
                return hints[i].sentence;
    return NULL;
}
