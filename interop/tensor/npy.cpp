// NumPy's .npy format, versions 1 to 3: a Python dictionary literal, and then the elements.
#include <algorithm>
#include <array>
#include <bit>
#include <charconv>
#include <cstring>
#include <vector>

#include "mullion/core/detail/math.h"
#include "mullion/interop/io/pending_file.h"
#include "mullion/interop/tensor/formats.h"

namespace mullion::detail {
namespace {

static_assert(std::endian::native == std::endian::little);

constexpr std::string_view npy_magic = "\x93NUMPY";
// In the order of DType. NumPy has no bf16, so its bits are written as u16.
constexpr std::array<std::string_view, 13> npy_codes = {"b1", "i1", "i2", "i4", "i8", "u1", "u2",
                                                        "u4", "u8", "f2", "u2", "f4", "f8"};

struct NpyHeader {
  DType dtype = DType::u8;
  Shape shape;
  bool big_endian = false;
  bool fortran_order = false;
  std::string_view elements;
};

class DictionaryReader {
 public:
  explicit DictionaryReader(std::string_view source) : rest_(source) {}

  bool accept(std::string_view token) {
    skip_space();
    if (!rest_.starts_with(token)) return false;
    rest_.remove_prefix(token.size());
    return true;
  }
  void expect(std::string_view token) {
    if (!accept(token)) malformed(token);
  }
  std::string_view string() {
    const char mark = accept("'") ? '\'' : accept("\"") ? '"' : '\0';
    const std::size_t end = rest_.find(mark);
    if (mark == '\0' || end == std::string_view::npos) malformed("a string");
    const std::string_view result = rest_.substr(0, end);
    rest_.remove_prefix(end + 1);
    return result;
  }
  bool flag() {
    if (accept("True")) return true;
    expect("False");
    return false;
  }
  Shape tuple() {
    Shape shape;
    expect("(");
    while (!accept(")")) {
      std::int64_t extent = 0;
      const auto [end, error] = std::from_chars(rest_.data(), rest_.data() + rest_.size(), extent);
      if (error != std::errc() || extent < 0) malformed("an extent that fits 63 bits");
      rest_.remove_prefix(end - rest_.data());
      shape.push_back(extent);
      accept("L");  // Python 2 wrote long integers so.
      accept(",");
    }
    return shape;
  }

 private:
  void skip_space() {
    rest_.remove_prefix(std::min(rest_.find_first_not_of(" \t\r\n"), rest_.size()));
  }
  [[noreturn]] void malformed(std::string_view expected) const {
    fail(ErrorCode::bad_file, "its .npy header is malformed: expected ", expected, " at ",
         quote(rest_.substr(0, 24)));
  }

  std::string_view rest_;
};

std::string_view unsupported_kind(std::string_view code) {
  switch (code.empty() ? ' ' : code[0]) {
    case 'O':
      return "an object array";
    case 'V':
      return "a structured or void array";
    case 'c':
      return "a complex array";
    case 'S':
    case 'U':
      return "a string array";
    case 'M':
    case 'm':
      return "a date or time array";
    default:
      return "an array of an unknown type";
  }
}

void read_descr(DictionaryReader& reader, NpyHeader& header) {
  if (reader.accept("[")) {
    fail(ErrorCode::unsupported, "it holds a structured array; save each field on its own");
  }
  const std::string_view descr = reader.string();
  header.big_endian = descr.starts_with('>');
  const std::string_view code = descr.substr(descr.find_first_of("<>|=") == 0 ? 1 : 0);
  if (code == "V2") {
    header.dtype = DType::bf16;
    return;
  }
  const auto* found = std::find(npy_codes.begin(), npy_codes.end(), code == "?" ? "b1" : code);
  if (found == npy_codes.end()) {
    fail(ErrorCode::unsupported, "it holds ", unsupported_kind(code), " (", quote(descr),
         "); only bool, integers, and floats of up to 64 bits can be read");
  }
  header.dtype = static_cast<DType>(found - npy_codes.begin());
}

NpyHeader read_dictionary(std::string_view source) {
  NpyHeader header;
  DictionaryReader reader(source);
  std::vector<std::string_view> missing = {"descr", "fortran_order", "shape"};
  reader.expect("{");
  while (!reader.accept("}")) {
    const std::string_view key = reader.string();
    if (std::erase(missing, key) == 0) {
      fail(ErrorCode::bad_file, "its .npy header has an unknown or repeated key ", quote(key));
    }
    reader.expect(":");
    if (key == "descr") read_descr(reader, header);
    if (key == "fortran_order") header.fortran_order = reader.flag();
    if (key == "shape") header.shape = reader.tuple();
    reader.accept(",");
  }
  if (!missing.empty()) fail(ErrorCode::bad_file, "its .npy header lacks ", quote(missing[0]));
  return header;
}

NpyHeader read_npy_header(std::string_view bytes) {
  const auto take = [&](std::size_t count) {
    if (bytes.size() < count) fail(ErrorCode::bad_file, "it is truncated within its .npy header");
    const std::string_view part = bytes.substr(0, count);
    bytes.remove_prefix(count);
    return part;
  };
  take(npy_magic.size());
  const int version = static_cast<unsigned char>(take(2)[0]);
  if (version < 1 || version > 3) {
    fail(ErrorCode::unsupported, "it is .npy version ", version, "; versions 1 to 3 can be read");
  }
  std::uint32_t length = 0;
  const std::string_view length_bytes = take(version == 1 ? 2 : 4);
  std::memcpy(&length, length_bytes.data(), length_bytes.size());
  NpyHeader header = read_dictionary(take(length));
  const std::int64_t size = dense_bytes(header.dtype, header.shape);
  if (std::ssize(bytes) < size) {
    fail(ErrorCode::bad_file, "it is truncated: ", describe(header.dtype, header.shape), " needs ",
         size, " bytes, but ", bytes.size(), " follow the header");
  }
  header.elements = bytes.substr(0, size);
  return header;
}

Index npy_strides(const NpyHeader& header) {
  if (!header.fortran_order) return dense_strides(header.shape);
  Shape reversed = header.shape;
  std::reverse(reversed.begin(), reversed.end());
  Index strides = dense_strides(reversed);
  std::reverse(strides.begin(), strides.end());
  return strides;
}

template <int size>
void copy_swapped(char* to, std::string_view from) {
  for (std::size_t at = 0; at < from.size(); at += size) {
    std::reverse_copy(from.data() + at, from.data() + at + size, to + at);
  }
}

}  // namespace

bool is_npy(std::string_view bytes) { return bytes.starts_with(npy_magic); }

Declared peek_npy(std::string_view bytes) {
  const NpyHeader header = read_npy_header(bytes);
  return {header.dtype, header.shape};
}

Tensor decode_npy(const FileBytes& file) {
  const NpyHeader header = read_npy_header(file.bytes);
  const std::string_view elements = header.elements;
  if (elements.empty()) return {header.dtype, header.shape};
  const int size = size_of(header.dtype);
  const bool aligned = reinterpret_cast<std::uintptr_t>(elements.data()) % size == 0;
  if (file.mapped && aligned && !header.big_endian) {
    return {AnyView(elements.data(), header.dtype, header.shape, npy_strides(header)), file.owner};
  }
  const std::shared_ptr<void> memory = allocate_or_spill(std::ssize(elements));
  char* data = static_cast<char*>(memory.get());
  if (!header.big_endian || size == 1) {
    std::memcpy(data, elements.data(), elements.size());
  } else {
    (size == 2 ? copy_swapped<2> : size == 4 ? copy_swapped<4> : copy_swapped<8>)(data, elements);
  }
  return {AnyView(data, header.dtype, header.shape, npy_strides(header)), memory};
}

std::string npy_preamble(DType dtype, const Shape& shape) {
  std::string extents;
  for (const std::int64_t extent : shape) extents += std::to_string(extent) + ", ";
  if (!extents.empty()) extents.resize(extents.size() - (shape.rank() == 1 ? 1 : 2));
  std::string header =
      text("{'descr': '", size_of(dtype) == 1 ? '|' : '<', npy_codes[static_cast<int>(dtype)],
           "', 'fortran_order': False, 'shape': (", extents, "), }");
  const std::int64_t lead = std::ssize(npy_magic) + 4;
  header.resize(round_up(lead + std::ssize(header) + 1, 64) - lead, ' ');
  header.back() = '\n';
  return text(npy_magic, '\1', '\0', static_cast<char>(header.size() & 0xFF),
              static_cast<char>(header.size() >> 8), header);
}

}  // namespace mullion::detail
