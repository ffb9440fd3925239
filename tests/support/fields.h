// Writes and reads the fields of well-formed ops.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "mullion/windows/attributes.h"

namespace mullion::test {

using Integers = std::vector<std::int64_t>;

template <class Values = Integers>
Attribute list_of(const Values& values) {
  return Attribute::List(values.begin(), values.end());
}

inline const Attribute::List& items_of(const Attribute& list) {
  return std::get<Attribute::List>(list.value);
}

inline std::int64_t integer_of(const Attribute& number) {
  return std::get<Scalar>(number.value).to_int().value();
}

class Fields {
 public:
  explicit Fields(const Attributes& attributes) : attributes_(attributes) {}

  const Attribute* find(std::string_view name) const {
    for (const auto& [field, value] : attributes_) {
      if (field == name) return &value;
    }
    return nullptr;
  }
  template <class T>
  T get(std::string_view name, T otherwise = {}) const {
    return find(name) ? std::get<T>(find(name)->value) : otherwise;
  }
  std::int64_t integer(std::string_view name, std::int64_t otherwise = 0) const {
    return find(name) ? integer_of(*find(name)) : otherwise;
  }
  Integers integers(std::string_view name, Integers otherwise = {}) const {
    if (!find(name)) return otherwise;
    Integers values;
    for (const Attribute& item : items_of(*find(name))) values.push_back(integer_of(item));
    return values;
  }
  int axis(int rank) const { return static_cast<int>((integer("axis", -1) + rank) % rank); }
  // Not negative. By default, the last `count`.
  Integers axes(int rank, std::int64_t count) const {
    Integers last;
    for (std::int64_t axis = -count; axis < 0; ++axis) last.push_back(axis);
    Integers values = integers("axes", last);
    for (std::int64_t& axis : values) axis = (axis + rank) % rank;
    return values;
  }

 private:
  const Attributes& attributes_;
};

}  // namespace mullion::test
