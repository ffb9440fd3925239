// The kinds of 3x3 stencils of f32 that are computed side by side, from one load of their operands:
// the two halves of a gradient, and the local moments behind variances, correlations and structure
// tensors.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "mullion/kernels/sliding/stencil_passes.h"

namespace mullion::detail {

inline constexpr std::size_t max_siblings = 3;

// What a sibling sums, of the call's input a and its factor b.
enum class Operands : std::uint8_t { a, aa, ab, bb };

struct SiblingRole {
  Operands operands;
  SeparableSpec::Form down_form;
  SeparableSpec::Form across_form;
  int filter;  // Roles with the same one have the same weights, which saves registers.
};

struct SiblingLines {
  struct Filter {
    std::array<float, 3> down;
    std::array<float, 3> across;
  };

  int across_axis;
  std::int64_t dilation;  // Across.
  std::array<Filter, max_siblings> filters;
};

// For each role, the corner of its output's tile.
using SiblingOutputs = std::array<float*, max_siblings>;

struct SiblingKind {
  std::vector<SiblingRole> roles;  // The first reads all the operands.
  // All outputs have the strides of the first, and the factor those of the input.
  void (*run)(const SiblingLines&, const SiblingOutputs&, const Band&);
};

// Those that save the most come first.
std::span<const SiblingKind> sibling_kinds();

}  // namespace mullion::detail
