#include "server/assets.h"

#define ASSET(name, path, type)                                                                    \
    __asm__(".pushsection .rodata\n" #name "_start: .incbin \"" path "\"\n" #name "_end:\n"        \
            ".popsection");                                                                        \
    extern const char name##_start[], name##_end[];                                                \
    const struct asset name = {type, name##_start, name##_end}

ASSET(asset_page, "server/console/index.html", "text/html; charset=utf-8");
ASSET(asset_script, "server/console/console.js", "text/javascript; charset=utf-8");
ASSET(asset_charts, "server/console/charts.js", "text/javascript; charset=utf-8");
ASSET(asset_editor, "server/console/editor.js", "text/javascript; charset=utf-8");
ASSET(asset_style, "server/console/console.css", "text/css; charset=utf-8");
ASSET(asset_openapi, "server/openapi.json", "application/json");
