// Finds the pieces of a job that lie next to each other in memory, and bundles them.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "mullion/kernels/copy/bundle.h"

namespace mullion::detail {

// Allocates only when it is made. Takes O(n log n) for n pieces.
class Bundler {
 public:
  Bundler(std::int64_t pieces, std::int64_t bytes);

  void clear();
  void add(const Nest& nest, int target);
  // Puts each piece in one bundle.
  void bundle();

  std::span<Member> members() { return members_; }
  std::span<Bundle> bundles() { return bundles_; }
  std::span<const Bundle> bundles() const { return bundles_; }

 private:
  // One search for neighbours. It sees the pieces that no earlier one has bundled.
  struct Search {
    Side side;
    std::int64_t longest_row;  // In bytes.
    Bundle::Kind kind;         // What it looks for. All but the search for frames take lanes too.
  };

  void fold_alike();
  void search(const Search& search);
  bool take(std::span<Member> group, const Search& search);
  bool classify(Bundle& bundle, const Search& search);
  template <class Compile>
  bool give_pattern(Bundle& bundle, const Compile& compile);
  bool make_frame(Bundle& bundle);
  bool compile_pattern(Bundle& bundle);
  void split_off_last_row(Member member);

  std::vector<Member> members_;  // Those in bundles come first.
  std::size_t bundled_ = 0;
  std::vector<Bundle> bundles_;
  std::vector<Pattern> patterns_;
};

}  // namespace mullion::detail
