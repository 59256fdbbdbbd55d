#include "engine/llama_cpp/graph/graph.h"

#include <algorithm>
#include <span>
#include <utility>

#include "engine/llama_cpp/graph/arena.h"

namespace oomless::engine::llama_cpp {
namespace {

constexpr std::uint64_t pipeline_copies = 4;

auto sources_of(auto& tensor) { return std::span(tensor.sources.data(), tensor.source_count); }

}  // namespace

Graph::Node Graph::add(Tensor tensor, Sources sources) {
  for (const Node source : sources) {
    tensor.sources.at(tensor.source_count++) = source;
    if (!tensor.device && tensors_[source].kind == Kind::weight) {
      tensor.device = tensors_[source].runs_on;
    }
  }
  tensors_.push_back(tensor);
  return static_cast<Node>(tensors_.size() - 1);
}

Graph::Node Graph::input(Bytes size) {
  return add({.size = size, .kind = Kind::input, .device = host_}, {});
}

Graph::Node Graph::cache(Bytes size, Device device) {
  return add({.size = size, .kind = Kind::cache, .device = device}, {});
}

Graph::Node Graph::weight(Bytes size, Device device, Device runs_on) {
  return add({.size = size, .kind = Kind::weight, .device = device, .runs_on = runs_on}, {});
}

Graph::Node Graph::operation(Bytes size, Sources sources) { return add({.size = size}, sources); }

Graph::Node Graph::in_place(Sources sources) {
  return add({.size = tensors_[*sources.begin()].size, .works_in_place = true}, sources);
}

Graph::Node Graph::viewed(Node node) {
  tensors_[node].is_viewed = true;
  return node;
}

Graph::Node Graph::pin(Node node, Device device) {
  tensors_[node].device = device;
  return node;
}

// NOLINTNEXTLINE(misc-no-recursion): each layer is expanded by itself, so the depth is a layer's.
void Graph::expand(Node node) {
  if (std::exchange(tensors_[node].is_scheduled, true)) return;
  for (const Node source : sources_of(tensors_[node])) expand(source);
  if (tensors_[node].kind == Kind::input) inputs_.push_back(node);
  if (tensors_[node].kind == Kind::operation) schedule_.push_back(node);
}

/// An operation without a weight runs where its neighbours do, and on a GPU if either does.
void Graph::assign_devices() {
  const auto spread = [&](auto first, auto last, bool from_host_too) {
    std::optional<Device> current;
    for (; first != last; ++first) {
      std::optional<Device>& device = tensors_[*first].device;
      if (!device) device = current;
      current = device == host_ && !from_host_too ? std::nullopt : device;
    }
  };
  for (const bool from_host_too : {false, true}) {
    spread(schedule_.begin(), schedule_.end(), from_host_too);
    spread(schedule_.rbegin(), schedule_.rend(), from_host_too);
  }
}

/// The schedule is cut into runs on one device. What a run needs from elsewhere is copied before
/// it.
void Graph::insert_copies(bool pipeline) {
  const std::size_t devices = host_ + 1;
  std::vector<Node> copies(tensors_.size() * devices);  // Zero for none: a copy is never the first.
  std::vector<Node> schedule;
  std::vector<Node> run;
  std::optional<Device> current;
  bool run_has_copies = false;
  const auto end_run = [&] {
    schedule.insert(schedule.end(), run.begin(), run.end());
    run.clear();
    run_has_copies = false;
  };
  for (const Node node : schedule_) {
    const Device device = tensors_[node].device.value_or(host_);
    const bool needs_weight = std::ranges::any_of(sources_of(tensors_[node]), [&](Node source) {
      return tensors_[source].kind == Kind::weight && tensors_[source].device != device;
    });
    if (current != device || (needs_weight && run_has_copies)) end_run();
    current = device;
    for (std::size_t i = 0; i < tensors_[node].source_count; ++i) {
      const Node source = tensors_[node].sources.at(i);
      if (tensors_[source].device == device) continue;
      Node& copy = copies[source * devices + device];
      if (copy == 0) {
        const Bytes size = tensors_[source].size * (pipeline ? pipeline_copies : 1);
        copy = add({.size = size, .device = device, .is_kept = pipeline}, {source});
        if (pipeline) inputs_.push_back(copy);
        schedule.push_back(copy);
        run_has_copies = true;
      }
      tensors_[node].sources.at(i) = copy;
    }
    run.push_back(node);
  }
  end_run();
  schedule_ = std::move(schedule);
}

std::vector<Bytes> Graph::reserve(bool pipeline) && {
  assign_devices();
  if (host_ > 0) insert_copies(pipeline);
  for (const Node node : schedule_) {
    for (const Node source : sources_of(tensors_[node])) ++tensors_[source].users;
  }
  std::vector<Arena> arenas(host_ + 1);
  const auto arena_of = [&](const Tensor& tensor) -> Arena& {
    return arenas[tensor.device.value_or(host_)];
  };
  for (const Node node : inputs_) {
    Tensor& tensor = tensors_[node];
    if (pipeline && tensor.kind == Kind::input && tensor.users > 0) {
      tensor.size = tensor.size * pipeline_copies;
      tensor.is_kept = true;
    }
    tensor.offset = arena_of(tensor).allocate(tensor.size);
  }
  for (const Node node : schedule_) {
    Tensor& tensor = tensors_[node];
    for (const Node index : sources_of(tensor)) {
      Tensor& source = tensors_[index];
      const bool is_spent = source.users == 1 && !source.is_kept && !source.is_viewed;
      if (tensor.offset || !tensor.works_in_place || !is_spent || source.size != tensor.size)
        continue;
      tensor.offset = std::exchange(source.offset, std::nullopt);
    }
    if (!tensor.offset && tensor.size > Bytes{})
      tensor.offset = arena_of(tensor).allocate(tensor.size);
    for (const Node index : sources_of(tensor)) {
      Tensor& source = tensors_[index];
      if (--source.users == 0 && source.offset && !source.is_kept) {
        arena_of(source).release(*source.offset, source.size);
      }
    }
  }
  std::vector<Bytes> peaks;
  peaks.reserve(arenas.size());
  for (const Arena& arena : arenas) peaks.push_back(arena.peak());
  return peaks;
}

}  // namespace oomless::engine::llama_cpp
