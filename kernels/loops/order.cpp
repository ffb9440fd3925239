// Orders an expression's terms for few registers. It goes depth first from the results, and takes
// the deeper operand first. Whenever a term is ready and is the last user of a value, that term
// goes next, since it frees as much as it takes. So of sum(w * x) / sum(w), both sums advance as
// each w is computed, and no w waits for the second one.
#include <algorithm>

#include "mullion/kernels/loops/form.h"

namespace mullion::detail {
namespace {

class TermOrder {
 public:
  explicit TermOrder(const Expression& expression)
      : terms_(expression.terms), states_(terms_.size() + 1) {
    for (std::size_t id = 0; id < terms_.size(); ++id) {
      for (const int operand : terms_[id].operands()) {
        if (operand < 0) continue;
        states_[id].depth = std::max(states_[id].depth, states_[operand].depth + 1);
        ++states_[operand].uses_left;
      }
    }
    int end = 0;
    for (State& state : states_) state.first_user = end += state.uses_left;
    users_.resize(end);
    for (int id = static_cast<int>(terms_.size()) - 1; id >= 0; --id) {
      for (const int operand : terms_[id].operands()) {
        if (operand >= 0) users_[--states_[operand].first_user] = id;
      }
    }
    ordered_.reserve(terms_.size());
  }

  // Returns the term's new position.
  int reach(int result) {
    for (path_ = {result}; !path_.empty();) {
      const int id = path_.back();
      const int operand = deepest_missing(id);
      if (operand >= 0) {
        path_.push_back(operand);
        continue;
      }
      path_.pop_back();
      place_with_followers(id);
    }
    return states_[result].position;
  }

  std::vector<Term> terms() && { return std::move(ordered_); }

 private:
  struct State {
    int depth = 0;  // 0 for a leaf, which is loaded when it is needed.
    int uses_left = 0;
    int first_user = 0;
    int position = -1;
  };

  int deepest_missing(int id) const {
    int deepest = -1;
    for (const int operand : terms_[id].operands()) {
      if (operand < 0 || states_[operand].position >= 0 || states_[operand].depth == 0) continue;
      if (deepest < 0 || states_[operand].depth > states_[deepest].depth) deepest = operand;
    }
    return deepest;
  }

  bool frees_a_value(int id) const {
    const std::array<int, 3> operands = terms_[id].operands();
    return std::any_of(operands.begin(), operands.end(), [&](int operand) {
      return operand >= 0 && states_[operand].depth > 0 &&
             states_[operand].uses_left == std::count(operands.begin(), operands.end(), operand);
    });
  }

  void place(int id) {
    Term term = terms_[id];
    for (int* operand : {&term.a, &term.b, &term.c}) {
      if (*operand < 0) continue;
      if (states_[*operand].position < 0) place(*operand);
      --states_[*operand].uses_left;
      *operand = states_[*operand].position;
    }
    states_[id].position = static_cast<int>(ordered_.size());
    ordered_.push_back(term);
  }

  void place_with_followers(int first) {
    if (states_[first].position >= 0) return;
    place(first);
    for (fresh_ = {first}; !fresh_.empty();) {
      const int id = fresh_.back();
      fresh_.pop_back();
      for (int k = states_[id].first_user; k < states_[id + 1].first_user; ++k) {
        const int user = users_[k];
        if (states_[user].position >= 0 || deepest_missing(user) >= 0 || !frees_a_value(user))
          continue;
        place(user);
        fresh_.push_back(user);
      }
    }
  }

  const std::vector<Term>& terms_;
  std::vector<State> states_;
  std::vector<int> users_;
  std::vector<int> path_;
  std::vector<int> fresh_;
  std::vector<Term> ordered_;
};

}  // namespace

Expression in_register_order(const Expression& expression) {
  TermOrder order(expression);
  Expression ordered{.taps = expression.taps};
  for (const int result : expression.results) ordered.results.push_back(order.reach(result));
  ordered.terms = std::move(order).terms();
  return ordered;
}

}  // namespace mullion::detail
