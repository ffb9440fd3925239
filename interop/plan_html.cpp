#include "mullion/interop/plan_html.h"

#include <algorithm>

#include "mullion/core/detail/text.h"
#include "mullion/interop/html/drawings.h"
#include "mullion/scheduler/report/table.h"

namespace mullion::detail {
namespace {

constexpr std::string_view page_head = R"(<!doctype html>
<html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<style>
* { box-sizing: border-box }
body { margin: 0 auto; padding: 20px 24px; max-width: 1500px; background: #f4f5f7; color: #1c2430;
       font: 14px/1.45 system-ui, sans-serif }
h1 { margin: 0 auto 0 0; font-size: 24px; overflow-wrap: anywhere }
h2 { margin: 0 auto 0 0; font-size: 15px }
h3 { margin: 0; font-size: 14px }
header { display: flex; flex-wrap: wrap; align-items: center; gap: 4px 14px; margin-bottom: 12px }
body > header { gap: 8px 32px }
.figure { color: #5b6675; font-size: 12px }
.figure b { display: block; color: #1c2430; font-size: 18px }
main { display: grid; grid-template-columns: minmax(0, 2fr) minmax(0, 3fr); gap: 16px;
       align-items: start }
main > div { display: grid; grid-template-columns: minmax(0, 1fr); gap: 16px }
section { padding: 14px 16px; background: #fff; border: 1px solid #dde1e7; border-radius: 10px }
#graph { position: sticky; top: 12px }
#graph > div { max-height: calc(100vh - 150px); overflow: auto }
#graph > div svg { display: block; margin: auto; max-width: 100%; height: auto }
#warnings { margin-bottom: 16px; background: #fff0dc; border-color: #d9800c }
#warnings ul { margin: 0; padding-left: 18px; max-height: 170px; overflow: auto }
#copies > div { max-height: 170px; overflow: auto }
#workspace > svg { width: 100%; height: auto }
@media (max-width: 900px) { main { grid-template-columns: minmax(0, 1fr) } #graph { position: static } }
.key, p, dt { color: #5b6675; font-size: 12px }
.key svg { margin-right: 4px; vertical-align: -2px }
p { margin: 6px 0 0 }
.cards { display: grid; grid-template-columns: repeat(auto-fill, minmax(330px, 1fr)); gap: 10px }
article { display: flex; gap: 10px; padding: 8px; border: 1px solid #e6e9ee; border-radius: 8px;
          overflow-wrap: anywhere; scroll-margin: 40vh }
article:target { outline: 2px solid #2f6fde }
article svg { flex: none }
dl { display: grid; grid-template-columns: max-content 1fr; gap: 0 8px; margin: 0; font-size: 12px }
dd { margin: 0 }
table { width: 100%; border-collapse: collapse; font-size: 13px }
td { padding: 4px 14px 4px 0; border-top: 1px solid #e6e9ee; vertical-align: top }
text { fill: #1c2430 }
.name { font-size: 13px; font-weight: 600; text-anchor: middle }
.kind { font-size: 10.5px; text-anchor: middle; fill: #5b6675 }
.caption { font-size: 11px; fill: #5b6675 }
.dark { fill: #1c2430 }
.end { text-anchor: end }
.edge { fill: none; stroke: #8993a3; stroke-width: 1.4 }
.far { opacity: .55 }
.frame { rx: 6px; fill: #f7f8fa; stroke: #dde1e7 }
.fused { fill: #e7effd; stroke: #8fb2f0 }
.op { rx: 5px; fill: #fff; stroke: #5b6675 }
.port { stroke: #1c2430; stroke-width: 2 }
.free { stroke: #8993a3; stroke-dasharray: 4 3 }
.copy { fill: #fff0dc; stroke: #d9800c; stroke-width: 2 }
a:hover .op { stroke: #2f6fde }
.padding { fill: #ffd98a }
.invalid { fill: #c5485a }
.valid { fill: #b5e3d0; shape-rendering: crispEdges }
.partly { opacity: .55 }
.required { fill: none; stroke: #1f4fa8; stroke-width: 1.6; stroke-dasharray: 5 3 }
.buffer { stroke: #fff; stroke-width: .6 }
.hue0 { fill: #a9c6f7 } .hue1 { fill: #b5e3d0 } .hue2 { fill: #ffd98a } .hue3 { fill: #d9c4f2 }
</style>
)";

std::string figure_html(std::string_view value, std::string_view label) {
  return text("<div class='figure'><b>", value, "</b>", label, "</div>");
}

std::string key_html(std::string_view classes, std::string_view label) {
  return text("<span class='key'>", svg_open(18, 13), svg_rect({1, 1, 16, 11}, classes), "</svg>",
              label, "</span>");
}

std::string section_html(std::string_view id, std::string_view heading, std::string_view keys,
                         std::string_view body) {
  return text("<section id='", id, "'><header><h2>", heading, "</h2>", keys, "</header>\n", body,
              "</section>\n");
}

std::string shortfall_html(std::size_t count, std::string_view things) {
  if (count <= most_drawn) return "";
  return text("<p>These are the first ", most_drawn, " of ", count, ' ', things, ".</p>");
}

std::string tensor_card(const TensorPlan& tensor, std::size_t id) {
  std::string facts;
  for (const auto& [label, value] : {std::pair("type", describe(tensor.type, tensor.shape)),
                                     {"storage", storage_text(tensor)},
                                     {"because", tensor.reason},
                                     {"padding", padding_text(tensor.padding)},
                                     {"valid", valid_text(tensor)},
                                     {"required", required_text(tensor)}}) {
    if (!value.empty()) facts += text("<dt>", label, "</dt><dd>", html_text(value), "</dd>");
  }
  return text("<article id='t", id, "'>", draw_regions(tensor), "<div><h3>",
              html_text(printable(tensor.name)), "</h3><dl>", facts, "</dl></div></article>\n");
}

std::string tensors_section(const std::vector<TensorPlan>& tensors) {
  std::string cards;
  for (std::size_t id = 0; id < std::min(tensors.size(), most_drawn); ++id) {
    cards += tensor_card(tensors[id], id);
  }
  return section_html(
      "tensors", "Tensors",
      key_html("padding", "padding") + key_html("valid", "valid") +
          key_html("invalid", "not valid") + key_html("required", "required"),
      "<div class='cards'>" + cards + "</div>" + shortfall_html(tensors.size(), "tensors"));
}

std::string workspace_section(const Plan& plan, const std::vector<StepPlan>& steps) {
  int waves = 1;
  std::int64_t scratch = 0;
  for (const StepPlan& step : steps) {
    waves = std::max(waves, step.wave + 1);
    scratch = std::max(scratch, step.scratch_bytes);
  }
  const std::vector<BufferPlan> buffers = plan.buffers();
  std::string body = buffers.empty() ? "<p>No tensor is stored in the workspace.</p>"
                                     : draw_workspace(buffers, waves);
  if (scratch > 0) body += "<p>Each worker has up to " + byte_size(scratch) + " of scratch.</p>";
  return section_html("workspace", "Workspace over time", "",
                      body + shortfall_html(buffers.size(), "buffers"));
}

std::string copies_section(const std::vector<CopyPlan>& copies) {
  if (copies.empty()) return "";
  std::string rows;
  for (std::size_t i = 0; i < std::min(copies.size(), most_drawn); ++i) {
    rows += text("<tr><td><b>", html_text(printable(copies[i].tensor), 40), "</b></td><td>",
                 byte_size(copies[i].bytes), "</td><td>", html_text(copies[i].reason, 400),
                 "</td></tr>\n");
  }
  return section_html(
      "copies", "Copies that stay", "",
      "<div><table>" + rows + "</table></div>" + shortfall_html(copies.size(), "copies"));
}

std::string warnings_section(const std::vector<std::string>& warnings) {
  if (warnings.empty()) return "";
  std::string items;
  for (std::size_t i = 0; i < std::min(warnings.size(), most_drawn); ++i) {
    items += "<li>" + html_text(warnings[i], 1000) + "</li>\n";
  }
  return section_html("warnings", "Warnings", "",
                      "<ul>" + items + "</ul>" + shortfall_html(warnings.size(), "warnings"));
}

std::string page_html(const Graph& graph, const Plan& plan, const std::string& title) {
  const GraphLists& lists = GraphAccess::lists(graph);
  std::vector<TensorPlan> tensors;
  for (const Value& value : graph.values()) tensors.push_back(plan.tensor(value));
  const std::vector<StepPlan> steps = plan.steps();
  const std::vector<CopyPlan> copies = plan.copies();
  const std::string figures = figure_html(name_of(plan.strategy()), "schedule") +
                              figure_html(text(lists.nodes.size()), "ops") +
                              figure_html(text(steps.size()), "steps") +
                              figure_html(text(plan.threads()), "threads") +
                              figure_html(byte_size(plan.workspace_bytes()), "workspace") +
                              figure_html(byte_size(plan.bytes_copied()), "copied");
  const std::string drawing =
      section_html("graph", "Graph",
                   key_html("frame fused", "fused group") + key_html("op copy", "copy") +
                       key_html("op free", "no buffer"),
                   "<div>" + draw_graph(lists, tensors, steps, copies) + "</div>" +
                       shortfall_html(lists.nodes.size(), "ops"));
  return text(page_head, "<title>", title, "</title>\n<body><header><h1>", title, "</h1>", figures,
              "</header>\n", warnings_section(plan.warnings()), "<main>", drawing, "<div>",
              workspace_section(plan, steps), copies_section(copies), tensors_section(tensors),
              "</div></main></body></html>\n");
}

}  // namespace
}  // namespace mullion::detail

namespace mullion {

std::string plan_html(const Graph& graph, const Plan& plan, std::string_view title) {
  return detail::page_html(graph, plan, detail::html_text(title));
}

}  // namespace mullion
