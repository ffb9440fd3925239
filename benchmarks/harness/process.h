// Other programs that the benchmarks run.
#pragma once

#include <cstdio>
#include <string>
#include <vector>

namespace mullion::bench {

// Runs a program with its arguments, and returns what it printed. Throws if it fails.
std::string output_of(const std::vector<std::string>& command);

// A program that stays, and does a piece of work for each line that it is sent.
class Conversation {
 public:
  explicit Conversation(const std::vector<std::string>& command);
  Conversation(const Conversation&) = delete;
  Conversation& operator=(const Conversation&) = delete;
  ~Conversation();

  std::string read_line();  // Throws if the program has ended.
  void ask();               // Sends a line, and waits for one.

 private:
  std::string line_;
  std::FILE* requests_ = nullptr;
  std::FILE* answers_ = nullptr;
};

}  // namespace mullion::bench
