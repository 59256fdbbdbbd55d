#include "diagnose/incident.h"

#include <algorithm>

#include "base/text.h"
#include "diagnose/signatures/signatures.h"

namespace oomless::diagnose {

Result<> Incident::read(std::string name, std::span<const Excerpt> excerpts) {
  const auto first = static_cast<std::ptrdiff_t>(facts.size());
  for (Fact& fact : match_signatures(texts.emplace_back(std::move(name), excerpts))) {
    fact.source = texts.size() - 1;
    facts.push_back(std::move(fact));
  }
  read_gpu_tables(*this);
  read_containers(*this);
  TRY(read_flight_record(*this));
  std::stable_sort(facts.begin() + first, facts.end(),
                   [](const Fact& a, const Fact& b) { return a.begin < b.begin; });
  return {};
}

Result<> Incident::read(std::string name, std::string_view text) {
  LogFilter filter;
  filter.feed(text);
  return read(std::move(name), std::move(filter).finish());
}

Fact& Incident::add_fact(FactKind kind, std::size_t line_index) {
  const LogText::Line& line = texts.back().lines()[line_index];
  return facts.emplace_back(Fact{.kind = kind,
                                 .source = texts.size() - 1,
                                 .begin = line.start,
                                 .end = line.start + texts.back().line(line_index).size(),
                                 .line = line.number,
                                 .row = line.row});
}

bool Incident::mentions(std::string_view word) const {
  return std::ranges::any_of(texts,
                             [&](const LogText& text) { return contains(text.body(), word); });
}

const kube::Container* Incident::container() const {
  const kube::Container* best = nullptr;
  const auto weight = [&](const kube::Container& one) {
    return std::tuple(one.name == ended_container, one.role == kube::Container::Role::main,
                      one.gpus, one.memory_request.value_or(launch::Amount{}).size);
  };
  for (const kube::Workload& workload : workloads) {
    for (const kube::Container& one : workload.containers) {
      if (best == nullptr || weight(one) > weight(*best)) best = &one;
    }
  }
  return best;
}

}  // namespace oomless::diagnose
