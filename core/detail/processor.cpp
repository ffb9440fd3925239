#include "mullion/core/detail/processor.h"

namespace mullion::detail {

bool has_distant_l3() {
#ifdef __x86_64__
  __builtin_cpu_init();  // This may run before main.
  return __builtin_cpu_is("intel") && __builtin_cpu_supports("avx512vbmi2");
#else
  return false;
#endif
}

}  // namespace mullion::detail
