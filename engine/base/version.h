// The release, as the program, its replies and SQL's version() give it.
#pragma once

#define SLUICE_VERSION "0.1.0"
