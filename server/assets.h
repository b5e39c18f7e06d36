// The files that are built into the program: the console and the API's specification.
#pragma once

struct asset {
    const char *content_type;
    const char *start, *end;
};

extern const struct asset asset_page, asset_script, asset_charts, asset_editor, asset_style,
    asset_openapi;
