#include <gtest/gtest.h>

#include <cstring>

#include "mullion/interop/tensor_file.h"
#include "tests/interop/elements.h"
#include "tests/interop/folder.h"
#include "tests/support/errors.h"
#include "tests/support/run.h"

namespace mullion::test {
namespace {

using namespace std::string_literals;
using Shorts = std::vector<std::uint16_t>;

std::string npy_with(const std::string& header, std::string_view elements, int version = 1) {
  std::string length(version == 1 ? 2 : 4, '\0');
  length[0] = static_cast<char>(header.size());
  return "\x93NUMPY"s + static_cast<char>(version) + '\0' + length + header + std::string(elements);
}

std::string npy_of(const std::string& descr, const std::string& shape, std::string_view elements,
                   const std::string& fortran = "False") {
  return npy_with(
      "{'descr': " + descr + ", 'fortran_order': " + fortran + ", 'shape': " + shape + ", }\n",
      elements);
}

testing::AssertionResult npy_refused(const std::string& bytes, ErrorCode code, const char* words) {
  return throws(code, {words}, [&] { parse_tensor(bytes); });
}

TEST(Npy, WritesWhatTheFormatDefines) {
  const Shorts values = {1, 2, 0x0304};
  const Folder folder;
  save_tensor(folder / "a.npy", View<const std::uint16_t>(values.data() + 2, {3}, {-1}));
  std::string header = "{'descr': '<u2', 'fortran_order': False, 'shape': (3,), }";
  header.resize(117, ' ');
  EXPECT_EQ(content_of(folder / "a.npy"), npy_with(header + '\n', "\4\3\2\0\1\0"s));
}

TEST(Npy, ReadsEveryVersionAndSpelling) {
  for (const int version : {1, 2, 3}) {
    for (const char* header : {"{'descr': '<u2', 'fortran_order': False, 'shape': (2,), }  \n",
                               "{\"shape\":(2L,),\"fortran_order\":False,\"descr\":\"=u2\"}"}) {
      EXPECT_EQ(elements_of<std::uint16_t>(parse_tensor(npy_with(header, "\1\0\0\1"s, version))),
                (Shorts{1, 256}));
    }
  }
}

TEST(Npy, ReadsBigEndianAndFortranOrder) {
  const Tensor tensor =
      parse_tensor(npy_of("'>u2'", "(2, 3)", "\0\1\0\2\0\3\0\4\0\5\1\0"s, "True"));
  EXPECT_EQ(elements_of<std::uint16_t>(tensor), (Shorts{1, 3, 5, 2, 4, 256}));
  EXPECT_EQ(elements_of<float>(parse_tensor(npy_of("'>f4'", "()", "\x3F\xC0\0\0"s)))[0], 1.5F);
  EXPECT_EQ(elements_of<std::int64_t>(parse_tensor(npy_of("'>i8'", "()", "\0\0\0\0\0\0\1\2"s)))[0],
            258);
}

TEST(Npy, EveryTypeAndShapeComesBack) {
  const Folder folder;
  const std::vector<std::uint64_t> memory(6, 0x0100010100010001);
  for (int index = 0; index <= static_cast<int>(DType::f64); ++index) {
    const auto dtype = static_cast<DType>(index);
    for (const Shape& shape : {Shape{}, Shape{0}, Shape{3, 0, 2}, Shape{1, 2, 1, 1, 3, 1, 1, 1}}) {
      save_tensor(folder / "a.npy", AnyView(memory.data(), dtype, shape));
      const Tensor loaded = load_tensor(folder / "a.npy", dtype, shape);
      EXPECT_EQ(loaded.type(), Type(dtype));
      ASSERT_EQ(loaded.shape(), shape);
      const std::size_t size = volume(shape) * size_of(dtype);
      EXPECT_TRUE(size == 0 || std::memcmp(loaded.view().data(), memory.data(), size) == 0);
      EXPECT_EQ(load_tensor(folder / "a.npy").type(),
                Type(dtype == DType::bf16 ? DType::u16 : dtype));
    }
  }
}

TEST(Npy, ALargeFileIsMappedAndOutlivesItsName) {
  const Shape shape = {600, 500};
  const std::vector<int> values = ramp<int>(shape);
  const Folder folder;
  save_tensor(folder / "a.npy", View<const int>(values.data(), shape));
  Tensor loaded = load_tensor(folder / "a.npy");
  save_tensor(folder / "a.npy", View<const int>(values.data(), {1}));
  EXPECT_FALSE(loaded.view().is_writable());
  EXPECT_EQ(std::memcmp(loaded.view().data(), values.data(), values.size() * sizeof(int)), 0);
}

TEST(Npy, RefusesOtherArraysByName) {
  constexpr ErrorCode unsupported = ErrorCode::unsupported;
  EXPECT_TRUE(npy_refused(npy_of("'|O'", "(1,)", "pickle"), unsupported, "object"));
  EXPECT_TRUE(npy_refused(npy_of("[('a', '<u1')]", "(1,)", "a"), unsupported, "structured"));
  EXPECT_TRUE(npy_refused(npy_of("'<c8'", "(0,)", ""), unsupported, "complex"));
  EXPECT_TRUE(npy_refused(npy_of("'<U3'", "(0,)", ""), unsupported, "string"));
  EXPECT_TRUE(npy_refused(npy_with("{}", "", 4), unsupported, "version 4"));
  EXPECT_TRUE(npy_refused("PK\3\4...", unsupported, ".npz"));
}

TEST(Npy, RefusesSizesThatTheFileDoesNotHold) {
  EXPECT_TRUE(
      npy_refused(npy_of("'<f8'", "(1000000, 1000000)", "few"), ErrorCode::bad_file, "truncated"));
  EXPECT_TRUE(npy_refused(npy_of("'<f8'", "(4294967296, 4294967296)", ""), ErrorCode::limit, ""));
  EXPECT_TRUE(npy_refused(npy_of("'<f8'", "(-1,)", ""), ErrorCode::bad_file, "malformed"));
  const std::string whole = npy_of("'<u2'", "(2,)", "abcd");
  for (std::size_t size = 6; size < whole.size(); ++size) {
    EXPECT_TRUE(npy_refused(whole.substr(0, size), ErrorCode::bad_file, "truncated")) << size;
  }
}

TEST(Npy, AWrongTypeOrShapeSaysWhatWasExpectedAndFound) {
  const Folder folder;
  const std::filesystem::path path = folder.write("a.npy", npy_of("'<u2'", "(2,)", "abcd"));
  EXPECT_TRUE(throws(ErrorCode::bad_file, {"a.npy", "expected u8[2]", "found u16[2]"},
                     [&] { load_tensor(path, DType::u8, {2}); }));
  EXPECT_TRUE(throws(ErrorCode::bad_file, {"expected u16[1, 2]", "found u16[2]"}, [&] {
    load_tensor(path, DType::u16, {1, 2});
  }));
}

TEST(Npy, TwoBytesOfNoTypeAreReadWhereBf16IsExpected) {
  const Folder folder;
  const bf16 one{0x3F80};
  save_tensor(folder / "a.npy", View<const bf16>(&one, {1}));
  for (const char* descr : {"<V2", "|V2"}) {
    const auto path = folder.write("b.npy", replaced(content_of(folder / "a.npy"), "<u2", descr));
    const Tensor loaded = load_tensor(path, DType::bf16, {1});
    EXPECT_EQ(static_cast<float>(loaded.view<bf16>()(0)), 1);
    EXPECT_TRUE(throws(ErrorCode::unsupported, {"bf16"}, [&] { load_tensor(path); }));
  }
}

}  // namespace
}  // namespace mullion::test
