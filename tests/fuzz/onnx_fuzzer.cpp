// ONNX models, through planning.
#include <onnx/onnx_pb.h>

#include <functional>

#include "mullion/interop/onnx.h"
#include "tests/fuzz/mutation.h"
#include "tests/fuzz/planning.h"

namespace {

using google::protobuf::FieldDescriptor;
using google::protobuf::Message;
using Setters = std::vector<std::function<void(std::int64_t)>>;

// One setter for each 64-bit integer in the message, and one that lengthens each list of them.
void find_integers(Message* message, Setters& setters) {
  const auto* access = message->GetReflection();
  std::vector<const FieldDescriptor*> fields;
  access->ListFields(*message, &fields);
  for (const FieldDescriptor* field : fields) {
    const bool list = field->is_repeated();
    const int count = list ? access->FieldSize(*message, field) : 0;
    if (field->cpp_type() == FieldDescriptor::CPPTYPE_MESSAGE) {
      if (!list) find_integers(access->MutableMessage(message, field), setters);
      for (int k = 0; k < count; ++k) {
        find_integers(access->MutableRepeatedMessage(message, field, k), setters);
      }
    }
    for (int k = 0; field->cpp_type() == FieldDescriptor::CPPTYPE_INT64 && k <= count; ++k) {
      setters.emplace_back([=](std::int64_t value) {
        if (!list) return access->SetInt64(message, field, value);
        if (k == count) return access->AddInt64(message, field, value);
        access->SetRepeatedInt64(message, field, k, value);
      });
    }
  }
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  namespace ml = mullion;
  const auto graph =
      ml::fuzz::accepted(data, size, [](std::string_view bytes) { return ml::parse_onnx(bytes); });
  if (graph) ml::fuzz::plan_every_way(*graph);
  return 0;
}

extern "C" std::size_t LLVMFuzzerCustomMutator(std::uint8_t* data, std::size_t size,
                                               std::size_t most, unsigned seed) {
  mullion::test::Random random(seed);
  onnx::ModelProto model;
  Setters setters;
  if (model.ParseFromArray(data, static_cast<int>(size))) find_integers(&model, setters);
  if (setters.empty() || random.percent(30)) return LLVMFuzzerMutate(data, size, most);
  random.pick(setters)(mullion::fuzz::awkward_integer(random));
  return mullion::fuzz::replace_input(model.SerializeAsString(), data, size, most);
}
