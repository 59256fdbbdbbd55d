#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "base/figure.h"

namespace oomless::engine {

/// An index into a machine's GPUs, or their count for the host.
using Device = std::size_t;

/// One use of a device's memory.
struct Item {
  std::string_view name;  ///< A constant: scripts match on it.
  Figure size;
  std::string arithmetic;
  Bytes
      reclaimable;  ///< The part that is mapped from a file, which the kernel can drop and reread.

  /// The name, for people.
  [[nodiscard]] std::string words() const;
};

struct Capacity {
  Tokens kv_tokens;
  Tokens max_context;
  std::uint64_t max_sequences = 0;
};

/// What an engine's command will take, on each device.
struct Footprint {
  explicit Footprint(std::size_t gpus) : devices(gpus + 1) {}

  std::string engine;
  std::string model;  ///< Its name and shape, in a line.
  std::vector<std::vector<Item>> devices;
  Capacity capacity;
  Tokens trained_context;
  std::uint64_t layers = 0;  ///< The output layer counts as one.
  std::uint64_t gpu_layers = 0;
  bool spills = false;  ///< The engine itself leaves weights on the host, for lack of GPU memory.
  std::vector<Finding> findings;
  std::vector<std::string> unmodelled;  ///< Each makes the verdict `unknown`.

  [[nodiscard]] Device host() const { return devices.size() - 1; }

  /// Adds to the item of that name. An amount of nothing is left out.
  void add(Device device, Item item);

  /// Zero for an item that the device does not have.
  [[nodiscard]] Figure size_of(Device device, std::string_view name) const;

  /// Of the items that are known.
  [[nodiscard]] Figure total(Device device) const;
};

}  // namespace oomless::engine
