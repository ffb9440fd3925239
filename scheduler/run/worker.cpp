#include "mullion/scheduler/run/worker.h"

#include <typeinfo>

#include "mullion/core/detail/text.h"

namespace mullion::detail {

void Worker::blame(const Node& node, const Error& error) const {
  if (typeid(error) != typeid(Error)) throw;  // A type of the user's own stays as it is.
  fail(error.code(), describe(node, plan.graph), ": ", error.what());
}

}  // namespace mullion::detail
