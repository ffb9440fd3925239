// The branches of an If are read into the model's one list of nodes. Each has names of its own,
// which may repeat those of the other branch, so they are given new ones.
#pragma once

#include <cstdint>
#include <string>
#include <unordered_map>
#include <unordered_set>
#include <vector>

namespace mullion::detail::importer {

class BranchNames {
 public:
  // A name of the main graph, which no new one may equal.
  void reserve(const std::string& name) { reserved_.insert(name); }

  void enter_branch() { scopes_.emplace_back(); }
  void leave_branch() { scopes_.pop_back(); }
  // Declares a name of the branch that was entered last.
  void define(const std::string& name) {
    if (name.empty()) return;
    std::string& fresh = scopes_.back()[name];
    do {
      fresh = name + '@' + std::to_string(++count_);
    } while (reserved_.contains(fresh));
  }
  // What a name means in that branch.
  const std::string& resolve(const std::string& name) const {
    for (auto scope = scopes_.rbegin(); scope != scopes_.rend(); ++scope) {
      if (const auto found = scope->find(name); found != scope->end()) return found->second;
    }
    return name;
  }

 private:
  std::unordered_set<std::string> reserved_;
  std::vector<std::unordered_map<std::string, std::string>> scopes_;
  std::int64_t count_ = 0;
};

}  // namespace mullion::detail::importer
