// What an index map means, element by element, straight from the definition of a run.
#pragma once

#include <cstdint>
#include <stdexcept>
#include <utility>
#include <vector>

#include "mullion/windows/detail/index_map.h"

namespace mullion::test {

struct MappedElement {
  int product = -1;
  Index index;      // In the domain.
  Index in_source;  // Of rank 0 for a fill.
};

inline std::int64_t row_major_position(const Index& index, const Shape& shape) {
  if (index.rank() != shape.rank()) throw std::logic_error("an index has the wrong rank");
  std::int64_t position = 0;
  for (int axis = 0; axis < shape.rank(); ++axis) {
    if (index[axis] < 0 || index[axis] >= shape[axis]) throw std::logic_error("out of bounds");
    position = position * shape[axis] + index[axis];
  }
  return position;
}

// Each index of the axis with its value. Throws if the runs break a rule of index_map.h.
inline std::vector<std::pair<std::int64_t, std::int64_t>> listed(const detail::MapAxis& axis) {
  std::vector<std::pair<std::int64_t, std::int64_t>> entries;
  std::int64_t previous = -1;
  for (const detail::Run& run : axis.runs) {
    if (run.at <= std::exchange(previous, run.at) || run.count < 1 || run.repeats < 1 ||
        (run.repeats > 1 && run.period < run.count)) {
      throw std::logic_error("a run is malformed or out of order");
    }
    for (std::int64_t k = 0; k < run.repeats * run.count; ++k) {
      const std::int64_t r = k / run.count;
      const std::int64_t i = k % run.count;
      entries.emplace_back(run.at + r * run.period + i, run.from + r * run.drift + i * run.step);
    }
  }
  return entries;
}

// In no particular order.
inline std::vector<MappedElement> mapped_elements(const detail::IndexMap& map) {
  std::vector<MappedElement> all;
  for (int p = 0; p < std::ssize(map.products); ++p) {
    std::vector<MappedElement> elements = {{p, {}, map.products[p].origin}};
    for (const detail::MapAxis& axis : map.products[p].axes) {
      const auto entries = listed(axis);
      for (const MappedElement& shorter : std::exchange(elements, {})) {
        for (const auto& [index, value] : entries) {
          elements.push_back(shorter);
          elements.back().index.push_back(index);
          if (axis.source_axis >= 0) elements.back().in_source[axis.source_axis] += value;
        }
      }
    }
    all.insert(all.end(), elements.begin(), elements.end());
  }
  return all;
}

// The map's output in row-major order, where `read(product, index)` gives an element of a source.
// Throws unless every element is covered exactly once.
template <class Read>
std::vector<std::int64_t> mapped_values(const detail::IndexMap& map, Read read) {
  std::vector<std::int64_t> values(volume(map.domain));
  std::vector<bool> written(values.size());
  const std::vector<MappedElement> elements = mapped_elements(map);
  if (elements.size() != values.size()) throw std::logic_error("the domain is not covered once");
  for (const MappedElement& element : elements) {
    const detail::Product& product = map.products[element.product];
    const std::int64_t at = row_major_position(element.index, map.domain);
    if (written[at]) throw std::logic_error("two pieces overlap");
    written[at] = true;
    values[at] = product.source == detail::Product::fill
                     ? static_cast<std::int64_t>(product.fill_bits)
                     : read(product, element.in_source);
  }
  return values;
}

}  // namespace mullion::test
