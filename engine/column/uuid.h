// A UUID is kept as text in one spelling: lower case, with four dashes. So it sorts as its bytes
// do.
#pragma once

#include "kernels/encoding.h"

enum { UUID_BYTES = 16, UUID_TEXT_BYTES = 36 };

void uuid_spell(const u8 bytes[UUID_BYTES], u8 out[UUID_TEXT_BYTES]);
// Of 32 hexadecimal digits, with any dashes and perhaps in braces. False for any other text.
bool uuid_respell(str text, u8 out[UUID_TEXT_BYTES]);
