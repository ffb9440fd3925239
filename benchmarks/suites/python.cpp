// The Python package times itself and its peers, in benchmarks/python_suite.
#include <iostream>

#include "benchmarks/harness/process.h"
#include "benchmarks/suites/suites.h"

namespace mullion::bench {

std::string run_python(const Settings& settings) {
  const std::string build = MULLION_BINARY_DIR;
  std::vector<std::string> command = {"/usr/bin/env",
                                      "PYTHONPATH=" + build + "/python:" + MULLION_SOURCE_DIR,
                                      build + "/python-venv/bin/python",
                                      "-m",
                                      "benchmarks.python_suite",
                                      std::to_string(settings.race.rounds)};
  command.insert(command.end(), settings.cases.begin(), settings.cases.end());
  std::string tables = output_of(command);
  if (tables.ends_with("\n\n")) tables.pop_back();
  std::cout << '\n' << tables;
  return tables;
}

}  // namespace mullion::bench
