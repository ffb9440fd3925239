#include "tests/properties/search.h"

#include <gtest/gtest.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstdlib>
#include <cstring>

namespace mullion::test {
namespace {

constexpr int most_reports = 4;
constexpr unsigned hung_seconds = 20;

std::int64_t setting(const char* name, std::int64_t otherwise) {
  const char* text = std::getenv(name);
  return text ? std::stoll(text) : otherwise;
}

std::string last_words;  // Made ready beforehand, as a signal handler cannot format.

// While it lives, a crash says how to reproduce it.
class CrashNote {
 public:
  explicit CrashNote(std::int64_t seed) {
    last_words =
        "Crashed. To shrink: MULLION_ISOLATE=1 MULLION_SEED=" + std::to_string(seed) + "\n";
    for (auto& [number, previous] : handlers_) previous = std::signal(number, on_signal);
  }
  CrashNote(const CrashNote&) = delete;
  CrashNote& operator=(const CrashNote&) = delete;
  ~CrashNote() {
    for (const auto& [number, previous] : handlers_) std::signal(number, previous);
  }

 private:
  static void on_signal(int number) {
    [[maybe_unused]] const auto written =
        write(STDERR_FILENO, last_words.data(), last_words.size());
    std::signal(number, SIG_DFL);
    std::raise(number);
  }

  std::pair<int, void (*)(int)> handlers_[3] = {
      {SIGSEGV, nullptr}, {SIGABRT, nullptr}, {SIGFPE, nullptr}};
};

std::string failure_here(const Program& program, const Property& property) {
  try {
    property(program);
    return {};
  } catch (const std::exception& error) {
    return std::string("failure: ") + error.what();
  }
}

std::string failure_in_child(const Program& program, const Property& property) {
  int ends[2];
  if (pipe(ends) != 0) return "no pipe";
  const pid_t child = fork();
  if (child == 0) {
    alarm(hung_seconds);
    const std::string text = failure_here(program, property);
    _exit(write(ends[1], text.data(), text.size()) < 0);
  }
  close(ends[1]);
  std::string text;
  char block[4096];
  for (ssize_t got; (got = read(ends[0], block, sizeof block)) > 0;) text.append(block, got);
  close(ends[0]);
  int status = 0;
  if (child < 0 || waitpid(child, &status, 0) != child) return "no child process";
  if (WIFSIGNALED(status)) return std::string("failure: ") + strsignal(WTERMSIG(status));
  return status == 0 ? text : "failure: the child process gave up";
}

// Empty if the seed's program has the property.
std::string report_on(std::int64_t seed, const Property& property,
                      Program (*generate)(std::uint64_t)) {
  const bool isolate = setting("MULLION_ISOLATE", 0) != 0;
  std::optional<CrashNote> note;
  if (!isolate) note.emplace(seed);
  std::string last;
  const auto fails = [&](const Program& program) {
    const std::string text = (isolate ? failure_in_child : failure_here)(program, property);
    if (!text.empty()) last = text;
    return !text.empty();
  };
  try {
    const Program program = generate(seed);
    if (!fails(program)) return {};
    std::ostringstream text;
    text << shrink(program, fails);
    return text.str() + last;
  } catch (const std::exception& error) {
    return error.what();
  }
}

}  // namespace

void search(int seeds, const Property& property, Program (*generate)(std::uint64_t)) {
  const std::int64_t first = setting("MULLION_SEED", 0);
  const std::int64_t count = setting("MULLION_SEEDS", std::getenv("MULLION_SEED") ? 1 : seeds);
  int reports = 0;
  for (std::int64_t seed = first; seed < first + count && reports < most_reports; ++seed) {
    const std::string report = report_on(seed, property, generate);
    if (report.empty()) continue;
    ADD_FAILURE() << "MULLION_SEED=" << seed << "\n" << report;
    ++reports;
  }
}

}  // namespace mullion::test
