#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/units.h"
#include "base/yaml.h"
#include "launch/container.h"
#include "launch/image.h"
#include "launch/variables.h"

namespace oomless::launch::kube {

using yaml::Node;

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

/// The key that each `Probe::Handler` has in a manifest.
inline constexpr std::array<const char*, 4> probe_keys{"httpGet", "tcpSocket", "exec", "grpc"};

/// The `data` of a namespace's ConfigMaps, by name.
using ConfigMaps = std::map<std::string, Node, std::less<>>;

/// `pod` is the spec that holds `container`. The values of Secrets are never read.
[[nodiscard]] Result<Container> read_container(const Node& container, const Node& pod,
                                               const ConfigMaps& config_maps);

}  // namespace oomless::launch::kube

namespace oomless {
namespace kube = launch::kube;
}  // namespace oomless
