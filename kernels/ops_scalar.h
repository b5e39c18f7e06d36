// The operations behind scalar functions.
#pragma once

#include "kernels/worker.h"

#define SCALAR_OPS
