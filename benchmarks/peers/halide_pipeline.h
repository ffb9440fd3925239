// Compiles a Halide function for a workload's memory, with static shapes and no checks. The result
// is called directly, as one compiled ahead of time would be: Pipeline::realize adds microseconds.
#pragma once

#include <Halide.h>

#include <cstdint>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "benchmarks/peers/peers.h"

namespace mullion::bench {

using Extents = std::vector<int>;  // Innermost axis first.

struct HalidePipeline {
  HalidePipeline(const Workload& workload, Halide::Type type, Extents in_extents,
                 Extents out_extents, int input_index = 0)
      : workload(workload),
        in_buffer(type, const_cast<void*>(workload.in<void>(input_index)), in_extents),
        in(type, static_cast<int>(in_extents.size())),
        out_extents(std::move(out_extents)) {
    fix_layout(in, in_extents, true);
  }

  HalidePipeline named(std::string text) {
    name = std::move(text);
    return *this;
  }

  Variant compile() {
    using Halide::Target;
    auto buffers = std::make_shared<std::vector<Halide::Buffer<>>>(1, in_buffer);
    for (Halide::OutputImageParam& part : out.output_buffers()) {
      const std::size_t index = buffers->size() - 1;
      fix_layout(part, out_extents, index == 0);  // A tuple's later parts follow the first.
      buffers->emplace_back(part.type(), workload.out<void>(index), out_extents);
    }
    std::vector<const void*> arguments = {position_value};
    for (Halide::Buffer<>& buffer : *buffers) arguments.push_back(buffer.raw_buffer());

    // Halide 14 takes Zen 4 for Sapphire Rapids, and would use 16-bit instructions that it lacks.
    const Target target = Halide::get_host_target()
                              .without_feature(Target::AVX512_SapphireRapids)
                              .with_feature(Target::JIT)
                              .with_feature(Target::NoAsserts)
                              .with_feature(Target::NoBoundsQuery);
    const Halide::Module module = out.compile_to_module({position, in}, "pipeline", target);
    const Halide::Internal::JITModule code(module, module.get_function_by_name("pipeline"));
    auto call = [code, buffers, arguments, function = code.argv_function()]() mutable {
      function(arguments.data());
    };
    return {name, call};
  }

  static void fix_layout(Halide::OutputImageParam image, const Extents& extents, bool bounds) {
    int stride = 1;
    for (int axis = 0; axis < static_cast<int>(extents.size()); ++axis) {
      if (bounds) image.dim(axis).set_bounds(0, extents[axis]);
      image.dim(axis).set_stride(stride);
      stride *= extents[axis];
    }
    image.set_host_alignment(64);
  }

  static constexpr std::int64_t unused_position = 0;

  std::string name;
  const Workload& workload;
  Halide::Buffer<> in_buffer;
  Halide::ImageParam in;
  Halide::Param<std::int64_t> position;
  const std::int64_t* position_value = &unused_position;  // Read at each call.
  Halide::Func out;
  Extents out_extents;
};

}  // namespace mullion::bench
