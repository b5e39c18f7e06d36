// What to write in place of the words that people bring from SQL, pandas and NumPy.
#pragma once

enum hint_topic { HINT_KEY, HINT_TYPE, HINT_FUNCTION, HINT_TOKEN };

// A sentence with a space before it, which lives for ever; or NULL. Letter case is ignored.
const char *hint_about(enum hint_topic topic, const char *word);
