#pragma once
#define MEMORY_OPS
