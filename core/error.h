// Every mistake is reported as an Error, thrown by the call that made it.
#pragma once

#include <stdexcept>
#include <string>

namespace mullion {

enum class ErrorCode {
  invalid_argument,  // A graph, option or view that makes no sense.
  out_of_range,      // An index or box outside a view.
  bad_binding,       // Tensors or workspace that do not fit the plan.
  bad_file,          // A file that is missing, malformed or for another graph.
  unsupported,       // Well formed, but not implemented.
  limit,             // Past a documented limit.
  kernel_fault,      // Checked mode caught a kernel that breaks its declaration.
  cancelled,
  out_of_memory,
  io,  // The system failed to read or write.
};

class Error : public std::runtime_error {
 public:
  Error(ErrorCode code, const std::string& message) : std::runtime_error(message), code_(code) {}
  ErrorCode code() const noexcept { return code_; }

 private:
  ErrorCode code_;
};

}  // namespace mullion
