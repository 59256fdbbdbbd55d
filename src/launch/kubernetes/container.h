#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/units.h"
#include "base/yaml.h"
#include "launch/kubernetes/variables.h"

namespace oomless::kube {

using yaml::Node;

struct Image {
  std::string repository;
  std::string tag;  ///< Empty where there is none, or only a digest.
};

[[nodiscard]] Image read_image(std::string_view reference);

struct Probe {
  std::string handler;  ///< `httpGet`, `tcpSocket`, `exec` or `grpc`.
  std::string target;   ///< The path, or the command's words.
  std::optional<std::uint16_t> port;
  std::uint64_t initial_delay_s = 0;
  std::uint64_t period_s = 0;
  std::uint64_t failure_threshold = 0;

  /// When the kubelet gives up on a probe that never succeeds, at the earliest.
  [[nodiscard]] std::uint64_t patience_s() const {
    return initial_delay_s + period_s * (failure_threshold - 1);
  }
};

struct Amount {
  Bytes size;
  std::string spelling;
};

/// What is at /dev/shm.
struct SharedMemory {
  std::string volume;          ///< Empty unless it is an `emptyDir`.
  std::optional<Bytes> limit;  ///< Nothing where only the pod's or the node's memory bounds it.
};

struct Container {
  /// A sidecar is an init container that keeps running.
  enum class Role { main, sidecar, init };

  std::string name;
  int line = 0;
  Role role = Role::main;
  Image image;
  std::vector<std::string> command;  ///< These two have `$(NAME)` expanded.
  std::vector<std::string> args;
  std::vector<std::string> post_start;
  Variables variables;
  TextMap files;  ///< Those that the input's ConfigMaps put in it, by path.

  std::optional<Amount> memory_request;  ///< The limit, unless it is given.
  std::optional<Amount> memory_limit;
  std::string gpu_resource;  ///< Such as `nvidia.com/gpu`. Empty where it asks for none.
  std::uint64_t gpus = 0;
  SharedMemory shared_memory;

  std::optional<Probe> startup;
  std::optional<Probe> liveness;
  std::optional<Probe> readiness;
};

/// The `data` of a namespace's ConfigMaps, by name.
using ConfigMaps = std::map<std::string, Node, std::less<>>;

/// `pod` is the spec that holds `container`. The values of Secrets are never read.
[[nodiscard]] Result<Container> read_container(const Node& container, const Node& pod,
                                               const ConfigMaps& config_maps);

}  // namespace oomless::kube
