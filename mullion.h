// The whole engine. Files and other libraries' types are in mullion/interop/.
#pragma once

#include "mullion/core/error.h"
#include "mullion/core/region.h"
#include "mullion/core/tensor.h"
#include "mullion/core/version.h"
#include "mullion/kernels/ops.h"
#include "mullion/kernels/registry.h"
#include "mullion/kernels/sampling.h"
#include "mullion/scheduler/discover.h"
#include "mullion/scheduler/executor.h"
#include "mullion/scheduler/measure.h"
#include "mullion/scheduler/plan.h"
#include "mullion/scheduler/tune.h"
#include "mullion/windows/apply.h"
#include "mullion/windows/execution_window.h"
#include "mullion/windows/graph.h"
#include "mullion/windows/kernel.h"
