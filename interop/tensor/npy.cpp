// NumPy's .npy format, versions 1 to 3: a Python dictionary literal, and then the elements.
#include <algorithm>
#include <array>
#include <bit>
#include <charconv>
#include <limits>
#include <utility>
#include <vector>

#include "mullion/core/detail/math.h"
#include "mullion/interop/io/array_file.h"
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
  std::int64_t start = 0;  // Of the elements.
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

NpyHeader read_npy_header(const InputFile& file) {
  constexpr std::int64_t longest = 1 << 20;
  std::int64_t at = 0;
  const auto take = [&](std::int64_t count) {
    if (file.size() - at < count) {
      fail(ErrorCode::bad_file, "it is truncated within its .npy header");
    }
    if (count > longest) fail(ErrorCode::limit, "its .npy header is over ", byte_size(longest));
    return file.bytes_at(std::exchange(at, at + count), count);
  };
  take(npy_magic.size());
  const int version = static_cast<unsigned char>(take(2)[0]);
  if (version < 1 || version > 3) {
    fail(ErrorCode::unsupported, "it is .npy version ", version, "; versions 1 to 3 can be read");
  }
  const std::string length = take(version == 1 ? 2 : 4);
  NpyHeader header = read_dictionary(take(unsigned_at(length, 0, length.size(), false)));
  header.start = at;
  const std::int64_t size = dense_bytes(header.dtype, header.shape);
  if (file.size() - at < size) {
    fail(ErrorCode::bad_file, "it is truncated: ", describe(header.dtype, header.shape), " needs ",
         size, " bytes, but ", file.size() - at, " follow the header");
  }
  return header;
}

// In Fortran order, it is a row-major array of the reversed shape.
class NpyDecoder final : public Decoder {
 public:
  explicit NpyDecoder(std::shared_ptr<const InputFile> file)
      : file_(std::move(file)), header_(read_npy_header(*file_)) {
    Turn turn;
    if (header_.fortran_order && volume(header_.shape) > 1) {
      for (int axis = header_.shape.rank() - 1; axis >= 0; --axis) turn.push_back({axis});
    }
    header_.shape = turned_shape(header_.shape, turn);
    declared = {.dtype = header_.dtype, .shape = header_.shape, .turn = turn};
  }

  StreamFormat format() const override {
    return {.type = header_.dtype,
            .shape = header_.shape,
            .block = array_block(header_.dtype, header_.shape),
            .memory_bytes = array_buffer_bytes};
  }

  void read(const AnyView& into) override {
    read_array(*file_, header_.start, box_of(header_.shape), into);
    if (header_.big_endian) swap_bytes(into);
  }

  Tensor read_whole() override {
    const std::int64_t size = dense_bytes(header_.dtype, header_.shape);
    if (size == 0) return {header_.dtype, header_.shape};
    const bool usable = !header_.big_endian && header_.start % size_of(header_.dtype) == 0;
    if (const auto mapping = usable && file_->size() >= map_threshold ? file_->map() : nullptr) {
      const char* elements = static_cast<const char*>(mapping.get()) + header_.start;
      return {AnyView(elements, header_.dtype, header_.shape), mapping};
    }
    const std::shared_ptr<void> memory = allocate_or_spill(size);
    const AnyView view(memory.get(), header_.dtype, header_.shape);
    read(view);
    return {view, memory};
  }

 private:
  std::shared_ptr<const InputFile> file_;
  NpyHeader header_;
};

// Where the first extent is open, the header has room for any, and is written again at the end.
class NpyEncoder final : public Encoder {
 public:
  explicit NpyEncoder(const FileForm& encoding) : encoding_(encoding), shape_(encoding.shape) {
    if (is_open()) {
      if (encoding.to_stream) {
        fail(ErrorCode::invalid_argument, "a tensor with no known end cannot go to a pipe");
      }
      shape_[0] = std::numeric_limits<std::int64_t>::max();
    }
    start_ = std::ssize(npy_preamble(encoding.dtype, shape_));
    if (is_open()) shape_[0] = 0;
    size_ = checked_add(start_, dense_bytes(encoding.dtype, shape_));
  }

  StreamFormat format() const override {
    const bool forwards = shape_.rank() > 0 && (is_open() || encoding_.to_stream);
    return {encoding_.dtype, encoding_.shape, forwards};
  }

  void start(PendingFile& file) override {
    file_ = &file;
    file.reserve(size_);
    file.append(npy_preamble(encoding_.dtype, shape_, start_));
  }

  void write(const AnyView& from) override {
    if (is_open()) shape_[0] = from.box()[0].hi;
    if (!encoding_.to_stream) return write_array(*file_, start_, box_of(shape_), from);
    const std::size_t size = dense_bytes(from.dtype(), from.shape());
    file_->append({static_cast<const char*>(from.data()), size});
  }

  void end() override {
    if (is_open()) file_->write_at(0, npy_preamble(encoding_.dtype, shape_, start_).data(), start_);
  }

 private:
  bool is_open() const { return has_open_end(encoding_.shape); }

  FileForm encoding_;
  Shape shape_;  // So far.
  std::int64_t start_ = 0;
  std::int64_t size_ = 0;
  PendingFile* file_ = nullptr;
};

}  // namespace

bool is_npy(std::string_view start) { return start.starts_with(npy_magic); }

std::unique_ptr<Decoder> npy_decoder(std::shared_ptr<const InputFile> file) {
  return std::make_unique<NpyDecoder>(std::move(file));
}

std::unique_ptr<Encoder> npy_encoder(const FileForm& encoding) {
  return std::make_unique<NpyEncoder>(encoding);
}

std::string npy_preamble(DType dtype, const Shape& shape, std::int64_t least) {
  std::string extents;
  for (const std::int64_t extent : shape) extents += std::to_string(extent) + ", ";
  if (!extents.empty()) extents.resize(extents.size() - (shape.rank() == 1 ? 1 : 2));
  std::string header =
      text("{'descr': '", size_of(dtype) == 1 ? '|' : '<', npy_codes[static_cast<int>(dtype)],
           "', 'fortran_order': False, 'shape': (", extents, "), }");
  const std::int64_t lead = std::ssize(npy_magic) + 4;
  header.resize(std::max(round_up(lead + std::ssize(header) + 1, 64), least) - lead, ' ');
  header.back() = '\n';
  return text(npy_magic, '\1', '\0', static_cast<char>(header.size() & 0xFF),
              static_cast<char>(header.size() >> 8), header);
}

}  // namespace mullion::detail
