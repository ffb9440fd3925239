#include "benchmarks/harness/process.h"

#include <unistd.h>

#include <cstdio>
#include <stdexcept>

namespace mullion::bench {
namespace {

std::string shell_line(const std::vector<std::string>& command) {
  std::string line;
  for (const std::string& word : command) {
    line += " '";
    for (const char letter : word) line += letter == '\'' ? "'\\''" : std::string(1, letter);
    line += '\'';
  }
  return line;
}

}  // namespace

std::string output_of(const std::vector<std::string>& command) {
  const std::string line = shell_line(command);
  std::FILE* pipe = popen(line.c_str(), "r");
  if (pipe == nullptr) throw std::runtime_error("cannot start" + line);
  std::string output;
  for (int letter = 0; (letter = std::fgetc(pipe)) != EOF;) output += static_cast<char>(letter);
  if (pclose(pipe) != 0) throw std::runtime_error("this failed:" + line);
  return output;
}

Conversation::Conversation(const std::vector<std::string>& command) : line_(shell_line(command)) {
  int ends[2];
  if (pipe(ends) != 0) throw std::runtime_error("cannot make a pipe for" + line_);
  requests_ = popen((line_ + " >/dev/fd/" + std::to_string(ends[1])).c_str(), "w");
  close(ends[1]);
  answers_ = fdopen(ends[0], "r");
  if (requests_ == nullptr || answers_ == nullptr) throw std::runtime_error("cannot start" + line_);
}

Conversation::~Conversation() {
  pclose(requests_);
  std::fclose(answers_);
}

std::string Conversation::read_line() {
  std::string answer;
  for (int letter = 0; (letter = std::fgetc(answers_)) != '\n';) {
    if (letter == EOF) throw std::runtime_error("this failed:" + line_);
    answer += static_cast<char>(letter);
  }
  return answer;
}

void Conversation::ask() {
  std::fputc('\n', requests_);
  std::fflush(requests_);
  read_line();
}

}  // namespace mullion::bench
