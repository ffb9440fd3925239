#include "tests/cli/command.h"

#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include "mullion/interop/tensor_file.h"
#include "tests/interop/elements.h"

namespace mullion::test {

testing::AssertionResult ended(const Outcome& outcome, int status,
                               std::initializer_list<std::string_view> words) {
  if (outcome.status != status) {
    return testing::AssertionFailure() << "status " << outcome.status << ": " << outcome.err;
  }
  for (const std::string_view word : words) {
    if (occurrences(outcome.err, word) == 0) {
      return testing::AssertionFailure() << "no '" << word << "' in: " << outcome.err;
    }
  }
  return testing::AssertionSuccess();
}

Command::Command() {
  write_graph(R"({"op": "pad", "in": ["x"], "out": ["p"], "pads": [[1, 0]], "mode": "edge"},
                 {"op": "mul", "in": ["p"], "out": ["y"], "scalar": 2})");
  const float values[] = {0, 1, 2, 3, 4, 5};
  save_tensor(folder / "x.npy", View<const float>(values, {2, 3}));
}

pid_t Command::start(const std::string& arguments, const std::string& before) const {
  const std::string script =
      R"(cd "$1" && exec >"$2/out" 2>"$2/err" && )" + before + R"( && exec "$0" )" + arguments;
  const char* const words[] = {
      "sh",   "-c", script.c_str(), MULLION_CLI, folder.path().c_str(), streams_.path().c_str(),
      nullptr};
  pid_t process = 0;
  if (::posix_spawnp(&process, "sh", nullptr, nullptr, const_cast<char**>(words), environ) != 0) {
    throw std::runtime_error("cannot start a shell");
  }
  return process;
}

Outcome Command::finish(pid_t process) const {
  int status = 0;
  ::waitpid(process, &status, 0);
  return {WIFEXITED(status) ? WEXITSTATUS(status) : -WTERMSIG(status), content_of(streams_ / "out"),
          content_of(streams_ / "err")};
}

void Command::write_graph(const std::string& ops, const std::string& outputs,
                          const std::string& input) const {
  folder.write("g.json", R"({"version": 1, "inputs": [{"name": "x", )" + input + R"(}], "ops": [)" +
                             ops + R"(], "outputs": [)" + outputs + "]}");
}

std::vector<float> Command::floats_in(std::string_view file) const {
  return elements_of<float>(load_tensor(folder / file));
}

}  // namespace mullion::test
