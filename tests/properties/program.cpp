#include "tests/properties/program.h"

#include <ostream>

#include "mullion/core/tensor.h"
#include "mullion/kernels/iterate.h"

namespace mullion::test {
namespace {

template <class Items, class Print>
void print_list(std::ostream& out, const Items& items, Print print, const char* between = ", ") {
  const char* separator = "";
  out << "[";
  for (const auto& item : items) {
    out << std::exchange(separator, between);
    print(item);
  }
  out << "]";
}

void print_names(std::ostream& out, const std::vector<int>& ids) {
  print_list(out, ids, [&](int id) { out << '"' << tensor_name(id) << '"'; });
}

void print_attribute(std::ostream& out, const Attribute& attribute) {
  if (const auto* list = std::get_if<Attribute::List>(&attribute.value)) {
    print_list(out, *list, [&](const Attribute& item) { print_attribute(out, item); });
  } else if (const auto* word = std::get_if<std::string>(&attribute.value)) {
    out << '"' << *word << '"';
  } else if (const auto* number = std::get_if<Scalar>(&attribute.value)) {
    out << *number;
  } else if (const auto* flag = std::get_if<bool>(&attribute.value)) {
    out << (*flag ? "true" : "false");
  } else {
    out << "null";
  }
}

void print_source(std::ostream& out, int id, const TensorSpec& spec) {
  out << R"({"name": ")" << tensor_name(id) << R"(", "dtype": ")" << spec.type.dtype
      << R"(", "shape": )" << spec.shape;
  if (const auto& quant = spec.type.quant) {
    out << R"(, "quant": {"scale": )" << quant->scale << R"(, "zero_point": )" << quant->zero_point
        << "}";
  }
  if (spec.options.valid) {
    print_list(out << R"(, "valid": )", *spec.options.valid, [&](Interval span) {
      out << Index{span.lo, span.hi};
    });
  }
  out << (spec.options.donate ? R"(, "donate": true})" : "}") << (spec.constant ? " constant" : "");
}

std::vector<Value> values_at(const std::vector<Value>& values, const std::vector<int>& ids) {
  std::vector<Value> chosen;
  chosen.reserve(ids.size());
  for (const int id : ids) chosen.push_back(values[id]);
  return chosen;
}

}  // namespace

std::string tensor_name(int id) { return "t" + std::to_string(id); }
int tensor_id(const std::string& name) { return std::stoi(name.substr(1)); }

std::vector<int> tensors_in_use(const Program& program) {
  std::vector<int> ids = program.sources;
  for (const Application& applied : program.ops) {
    ids.insert(ids.end(), applied.out.begin(), applied.out.end());
  }
  return ids;
}

Array source_values(const Program& program, int id, std::uint64_t garbage) {
  const TensorSpec& spec = program.tensors[id];
  Random random(mix(program.seed, id));
  Array array = random_array(spec.type, spec.shape, random, random.pick({0, 0, 1, 20}));
  for (std::size_t at = 0; spec.starts && at < array.bits.size(); ++at) {
    if (random.percent(85)) array.bits[at] = bits_of(random.between(-1, 3), spec.type.dtype);
  }
  if (!spec.options.valid) return array;
  std::fill(array.valid.begin(), array.valid.end(), 0);
  for_each_index(*spec.options.valid,
                 [&](const Index& index) { array.valid[flat_index(spec.shape, index)] = 1; });
  Random other(garbage);
  const Array junk = random_array(spec.type, spec.shape, other, 50);
  for (std::size_t at = 0; at < array.bits.size(); ++at) {
    if (!array.valid[at]) array.bits[at] = junk.bits[at];
  }
  return array;
}

std::vector<Value> add_application(Graph& graph, const Application& applied,
                                   const std::vector<Value>& inputs) {
  if (!applied.loop) return add_op(graph, applied.op, inputs);
  const Program& body = applied.loop->body;
  const auto step = [&](const std::vector<Value>& state) {
    std::vector<Value> values(body.tensors.size());
    for (std::size_t k = 0; k < inputs.size(); ++k)
      values[body.sources[k]] = k < state.size() ? state[k] : inputs[k];
    for (const Application& inner : body.ops) {
      auto id = inner.out.begin();
      for (const Value& result : add_application(graph, inner, values_at(values, inner.in)))
        values[*id++] = result;
    }
    return values_at(values, body.outputs);
  };
  const std::vector<Value> state(inputs.begin(), inputs.begin() + std::ssize(body.outputs));
  return iterate(state, applied.loop->count, step);
}

Graph graph_of(const Program& program) {
  Graph graph;
  std::vector<Value> values(program.tensors.size());
  for (const int id : program.sources) {
    const TensorSpec& spec = program.tensors[id];
    if (spec.constant) {
      Tensor tensor(spec.type, spec.shape);
      store(tensor.view(), source_values(program, id));
      values[id] = graph.constant(tensor_name(id), tensor.view());
    } else {
      values[id] = graph.input(tensor_name(id), spec.type, spec.shape, spec.options);
    }
  }
  for (const Application& applied : program.ops) {
    const std::vector<Value> results =
        add_application(graph, applied, values_at(values, applied.in));
    for (std::size_t k = 0; k < results.size(); ++k) {
      values[applied.out[k]] = results[k].named(tensor_name(applied.out[k]));
    }
  }
  for (const int id : program.outputs) graph.output(values[id]);
  return graph;
}

std::ostream& operator<<(std::ostream& out, const Application& application) {
  print_names(out << R"({"op": ")" << application.op.name << R"(", "in": )", application.in);
  print_names(out << R"(, "out": )", application.out);
  for (const auto& [field, value] : application.op.attributes) {
    print_attribute(out << ", \"" << field << "\": ", value);
  }
  if (application.op.kernel) out << ", " << *application.op.kernel;
  if (const auto& loop = application.loop)
    out << R"(, "count": )" << loop->count << ", \"body\":\n" << loop->body;
  return out << "}";
}

std::ostream& operator<<(std::ostream& out, const Program& program) {
  const auto source = [&](int id) { print_source(out, id, program.tensors[id]); };
  const auto op = [&](const Application& applied) { out << applied; };
  print_list(out << "{\"version\": 1, \"inputs\":\n ", program.sources, source, ",\n  ");
  print_list(out << ", \"ops\":\n ", program.ops, op, ",\n  ");
  print_names(out << ", \"outputs\": ", program.outputs);
  return out << "}\n";
}

}  // namespace mullion::test
