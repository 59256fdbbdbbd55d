#include "engine/llama_cpp/memory/buffers.h"

#include <algorithm>

#include "base/quantity.h"
#include "base/text.h"
#include "engine/llama_cpp/graph/arena.h"
#include "engine/llama_cpp/graph/forward_pass.h"

namespace oomless::engine::llama_cpp {
namespace {

/// The range of a replayed compute buffer: a factor, and some hidden states, which is what a hole
/// that the replay misses is worth. Set from bench/architectures.py for the host, and for a GPU
/// from bench/cuda_logs.py.
struct Spread {
  double factor;
  std::uint64_t hidden_states;
};
constexpr Spread host_spread{0.10, 6};
constexpr Spread gpu_spread{0.30, 8};

Figure with_range(Bytes size, Bytes hidden_state, Spread spread) {
  if (size == Bytes{}) return {};
  const Bytes slack = scaled(size, spread.factor) + hidden_state * spread.hidden_states;
  return {size, std::max(size - slack, size / 2), size + slack, Basis::estimated};
}

void add_tensor(const Placer& placer, Bytes size, Home home, std::vector<Buffers>& devices) {
  if (!home.is_loaded) return;
  size = Arena::aligned(size);
  if (home.is_split) {
    for (std::size_t i = 0; i < placer.gpus().size(); ++i) {
      devices[placer.gpus()[i]].weights += scaled(size, placer.shares()[i]);
    }
    return;
  }
  Buffers& buffers = devices[home.device];
  buffers.weights += size;
  ++buffers.tensors;
  if (home.is_repacked) {
    buffers.repacked += size;
  } else if (home.device == placer.host() && placer.settings().map_weights) {
    buffers.mapped += size;
  }
}

void add_weights(const Placer& placer, const Layout& layout, std::vector<Buffers>& devices) {
  const std::vector<model::Tensor>& tensors = placer.model().gguf.tensors;
  for (std::size_t i = 0; i < tensors.size(); ++i) {
    add_tensor(placer, tensors[i].size, placer.home_of(i, layout), devices);
  }
  if (const auto tied = placer.tied_output(layout)) {
    const auto [position, home] = *tied;
    if (home.device == placer.home_of(position, layout).device && !home.is_repacked) return;
    add_tensor(placer, tensors[position].size, home, devices);
    devices[home.device].tied = tensors[position].size;
  }
}

Device cache_device(const Placer& placer, const Layout& layout, const Shape& shape,
                    std::size_t layer) {
  return shape.cache_on_gpu ? layout.layers[layer].device : placer.host();
}

std::string explain_weights(const Buffers& buffers) {
  std::string text = fmt::format("the sizes of {} tensors in the header", buffers.tensors);
  const auto part = [&](Bytes size, std::string_view what) {
    if (size > Bytes{}) text += fmt::format("\n{} of it {}", format_size(size), what);
  };
  part(buffers.mapped, "is mapped from the file");
  part(buffers.repacked, "is repacked for the CPU, and no longer needs the file's pages");
  part(buffers.tied, "is a second copy of the token embedding, for the output layer");
  return text;
}

/// One line for each group of layers that are alike.
template <class Describe>
std::string explain_layers(const Placer& placer, const Layout& layout, const Shape& shape,
                           Device device, Describe describe) {
  std::vector<std::pair<const model::Layer*, std::size_t>> groups;
  const std::vector<model::Layer>& layers = placer.model().spec.layers;
  for (std::size_t i = 0; i < layers.size(); ++i) {
    if (cache_device(placer, layout, shape, i) != device) continue;
    const auto same = std::ranges::find_if(groups, [&](const auto& group) {
      const model::Layer& other = *group.first;
      return other.attention == layers[i].attention && other.recurrence == layers[i].recurrence &&
             other.predicts_ahead == layers[i].predicts_ahead;
    });
    ++(same != groups.end() ? *same : groups.emplace_back(&layers[i], 0)).second;
  }
  std::vector<std::string> lines;
  for (const auto& [layer, count] : groups) {
    const std::string text = describe(*layer);
    if (!text.empty()) lines.push_back(fmt::format("{} layers x {}", count, text));
  }
  return join(lines, "\n");
}

std::string explain_cache(const model::GgufModel& model, const model::Layer& layer,
                          const Shape& shape) {
  if (!layer.attention || !is_cached(model, layer, shape)) return {};
  const model::Attention& attention = *layer.attention;
  const std::uint64_t values = value_row(model.spec, attention, shape);
  return fmt::format(
      "{}{} cells{} x {} bytes ({} {} keys{})",
      shape.streams > 1 ? fmt::format("{} slots x ", shape.streams) : "",
      format_count(cells_of(attention, shape).value),
      attention.window ? fmt::format(" (for a window of {})", attention.window->value) : "",
      format_count(cell_size(model, layer, shape).value), attention.key_width(),
      shape.key_type->name,
      values > 0 ? fmt::format(", {} {} values", values, shape.value_type->name) : ", no values");
}

std::string explain_state(const model::Layer& layer, const Shape& shape) {
  if (!layer.recurrence) return {};
  return fmt::format("{} sequences x 4 bytes x ({} values for the convolution + {} for the state)",
                     shape.slots * shape.state_copies,
                     format_count(layer.recurrence->convolution_state),
                     format_count(layer.recurrence->state));
}

}  // namespace

std::vector<Buffers> allocate(const Placer& placer, const Layout& layout, const Shape& shape) {
  std::vector<Buffers> devices(placer.host() + 1);
  if (!shape.predicts_ahead) add_weights(placer, layout, devices);
  const model::GgufModel& model = placer.model();
  for (std::size_t i = 0; i < model.spec.layers.size(); ++i) {
    const model::Layer& layer = model.spec.layers[i];
    Buffers& buffers = devices[cache_device(placer, layout, shape, i)];
    if (layer.attention) {
      buffers.kv_cache +=
          cell_size(model, layer, shape) * cells_of(*layer.attention, shape).value * shape.streams;
    }
    buffers.recurrent_state += state_size(layer, shape) * shape.slots * shape.state_copies;
  }
  ForwardPass pass(placer, layout, shape);
  const Bytes hidden_state = pass.hidden_state();
  const std::vector<Bytes> compute = std::move(pass).reserve();
  for (Device device = 0; device < devices.size(); ++device) {
    devices[device].compute = with_range(compute[device], hidden_state,
                                         device == placer.host() ? host_spread : gpu_spread);
    // A lean runner builds graphs of its own, which have taken little more than half of this.
    if (shape.is_lean) devices[device].compute.low = compute[device] / 2;
  }
  return devices;
}

Bytes output_row(const model::GgufModel& model, const Shape& shape) {
  const bool has_embeddings =
      shape.embeddings || model.architecture.has(model::Architecture::has_encoder);
  return Bytes{sizeof(float)} *
         (model.spec.vocabulary + (has_embeddings ? model.spec.embedding_width : 0));
}

void list_buffers(const Placer& placer, const Layout& layout, const Shape& shape,
                  const ItemNames& names, Footprint& footprint) {
  const model::GgufModel& model = placer.model();
  const std::vector<Buffers> devices = allocate(placer, layout, shape);
  const auto cache = [&](const model::Layer& layer) { return explain_cache(model, layer, shape); };
  const auto state = [&](const model::Layer& layer) { return explain_state(layer, shape); };
  for (Device device = 0; device < devices.size(); ++device) {
    const Buffers& buffers = devices[device];
    footprint.add(device, {names.weights, Figure::exact(buffers.weights), explain_weights(buffers),
                           placer.settings().lock_weights ? Bytes{} : buffers.mapped});
    footprint.add(device, {names.kv_cache, Figure::exact(buffers.kv_cache),
                           explain_layers(placer, layout, shape, device, cache)});
    footprint.add(device, {names.recurrent_state, Figure::exact(buffers.recurrent_state),
                           explain_layers(placer, layout, shape, device, state)});
    footprint.add(device,
                  {names.compute, buffers.compute,
                   fmt::format("the allocator replayed on a micro-batch of {} tokens against "
                               "{} cells, {} flash attention",
                               shape.micro_batch.value, format_count(shape.cells.value),
                               shape.flash_attention ? "with" : "without")});
  }
  const Bytes row = output_row(model, shape);
  footprint.add(placer.host(), {names.output, Figure::exact(row * shape.slots),
                                fmt::format("{} slots x {} values x 4 bytes", shape.slots,
                                            format_count(row.value / sizeof(float)))});
}

}  // namespace oomless::engine::llama_cpp
