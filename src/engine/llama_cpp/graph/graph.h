#pragma once

#include <array>
#include <cstdint>
#include <initializer_list>
#include <optional>
#include <vector>

#include "engine/footprint.h"

namespace oomless::engine::llama_cpp {

/// A compute graph of which only the sizes are known, for finding out how much memory ggml will
/// reserve for it. That is more than the largest live set, since its allocator leaves holes, so the
/// scheduler and the allocator are replayed (ggml-backend.cpp, ggml-alloc.c).
///
/// A view of a tensor is the tensor itself here.
class Graph {
 public:
  using Node = std::uint32_t;
  using Sources = std::initializer_list<Node>;

  Graph(Device host, std::size_t expected_nodes) : host_(host) { tensors_.reserve(expected_nodes); }

  /// Data that the engine fills in for each batch.
  [[nodiscard]] Node input(Bytes size);

  /// Part of a cache, which has its own memory.
  [[nodiscard]] Node cache(Bytes size, Device device);

  /// A weight on `device`. An operation that uses it runs on `runs_on`.
  [[nodiscard]] Node weight(Bytes size, Device device, Device runs_on);

  [[nodiscard]] Node operation(Bytes size, Sources sources);

  /// An operation that takes over the memory of a source of its size, if it is the last to use it.
  /// Its size is that of the first source.
  [[nodiscard]] Node in_place(Sources sources);

  /// Marks `node` as used only through a view, whose memory no operation takes over. Returns it.
  Node viewed(Node node);

  /// Has `node` run on `device`, and returns it.
  Node pin(Node node, Device device);

  /// Schedules `node`, after whatever it needs that is not scheduled yet.
  void expand(Node node);

  /// The size of each device's buffer. A pipeline keeps four copies of what passes between devices.
  [[nodiscard]] std::vector<Bytes> reserve(bool pipeline) &&;

 private:
  enum class Kind { input, cache, weight, operation };

  struct Tensor {
    Bytes size;
    Kind kind = Kind::operation;
    bool works_in_place = false;
    bool is_viewed = false;
    std::optional<Device> device;
    Device runs_on = 0;
    std::array<Node, 6> sources{};
    std::uint32_t source_count = 0;
    bool is_scheduled = false;
    bool is_kept = false;  ///< Its memory is never given back.

    std::uint32_t users = 0;
    std::optional<Bytes> offset;
  };

  Node add(Tensor tensor, Sources sources);
  void assign_devices();
  void insert_copies(bool pipeline);

  Device host_;
  std::vector<Tensor> tensors_;
  std::vector<Node> inputs_;
  std::vector<Node> schedule_;
};

}  // namespace oomless::engine::llama_cpp
