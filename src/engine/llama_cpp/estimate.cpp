#include "engine/llama_cpp/estimate.h"

#include <algorithm>

#include "base/quantity.h"
#include "base/text.h"
#include "engine/llama_cpp/checks.h"
#include "engine/llama_cpp/memory/companions.h"
#include "engine/llama_cpp/memory/fitting.h"
#include "engine/llama_cpp/memory/growth.h"
#include "engine/llama_cpp/memory/runtime.h"

namespace oomless::engine::llama_cpp {
namespace {

/// The resident size of conda-forge's b9222 with a model of no size, once it has served requests.
constexpr Figure program{mebibytes(38), mebibytes(20), mebibytes(52), Basis::estimated};

std::string name_of(const Location& location) {
  if (location.kind == Location::Kind::hub) return printable(location.name);
  return printable(base_name(std::string_view(location.name).substr(0, location.name.find('?'))));
}

bool speculates_by(const Settings& settings, std::string_view type) {
  return std::ranges::count(settings.speculation, type) > 0;
}

/// Adds the second context that speculative decoding runs, if it needs one.
Result<std::optional<Saved>> list_draft(const Placer& main, const Layout& layout, Tokens context,
                                        Library& library, Footprint& footprint) {
  const Settings& settings = main.settings();
  const bool predicts_ahead = speculates_by(settings, "draft-mtp");
  if (speculates_by(settings, "draft-eagle3"))
    footprint.unmodelled.emplace_back("EAGLE-3 drafting");
  if (settings.draft.location) {
    const model::GgufModel& draft = *TRY(library.model(*settings.draft.location, {}));
    for (const std::string& what : draft.spec.unmodelled) {
      footprint.unmodelled.push_back(what + " of the draft model");
    }
    if (predicts_ahead)
      footprint.unmodelled.emplace_back("prediction layers in a file of their own");
    if (!draft.spec.unmodelled.empty()) return std::nullopt;
    const Placer placer = TRY(Placer::make(draft, settings, settings.draft, main.machine()));
    const Layout all =
        placer.lay_out(settings.draft.gpu_layers.value_or(draft.spec.layers.size() + 1));
    const Shape shape = shape_of(draft, settings, settings.draft, context);
    list_buffers(placer, all, shape, draft_items, footprint);
    list_bookkeeping(draft, shape, footprint);
    return Saved{&draft, shape};
  }
  if (!predicts_ahead) return std::nullopt;
  const model::GgufModel& model = main.model();
  if (!model.architecture.has(model::Architecture::loads_ahead_layers) ||
      !model.spec.layers.back().predicts_ahead) {
    footprint.refuse("no_prediction_layers",
                     "--spec-type draft-mtp needs multi-token-prediction layers, and the "
                     "engine finds none that it can run in this model.");
    return std::nullopt;
  }
  Shape shape = shape_of(model, settings, settings.draft, context);
  shape.predicts_ahead = true;
  list_buffers(main, layout, shape, draft_items, footprint);
  return Saved{&model, shape};
}

Result<> list_companions(const Placer& placer, const Layout& layout, const Shape& shape,
                         Library& library, Footprint& footprint) {
  const Settings& settings = placer.settings();
  std::optional<Location> projector = settings.projector;
  if (!projector && settings.finds_projector && settings.main.location) {
    projector = library.projector_of(*settings.main.location);
  }
  if (projector) list_projector(*TRY(library.companion(*projector)), placer, footprint);
  for (const Location& adapter : settings.adapters) {
    const model::Gguf& file = *TRY(library.companion(adapter));
    const auto is_correction = [](const model::Tensor& tensor) {
      return tensor.name.ends_with(".lora_a") || tensor.name.starts_with("direction.");
    };
    if (std::ranges::none_of(file.tensors, is_correction)) {
      return fail("{}: it is neither a LoRA adapter nor a control vector", printable(adapter.name));
    }
    list_adapter(file, placer, layout, shape, footprint);
  }
  return {};
}

Result<> list_all(const Placer& placer, Library& library, Footprint& footprint) {
  const model::GgufModel& model = placer.model();
  const Settings& settings = placer.settings();
  const ShapeFor shape_for = [&](Tokens context) {
    Shape shape = shape_of(model, settings, settings.main, context);
    if (speculates_by(settings, "draft-mtp")) shape.state_copies += settings.drafted_tokens;
    return shape;
  };
  const Tokens context = fit_context(placer, shape_for);
  const Shape shape = shape_for(context);
  const Layout layout = fit_layout(placer, shape, /*experts_first=*/true);
  footprint.capacity = {shape.cells * shape.streams,
                        std::min(shape.cells, model.spec.trained_context), shape.slots};
  if (!settings.context && context < model.spec.trained_context) {
    footprint.findings.push_back(
        {"engine_reduces_context", Severity::note,
         fmt::format("The engine's --fit cuts the context from the trained {} tokens to about {}.",
                     format_count(model.spec.trained_context.value), format_count(context.value))});
  }
  note_layout(placer, layout, footprint);

  list_buffers(placer, layout, shape, main_items, footprint);
  std::vector<Saved> saved{{&model, shape}};
  if (const auto draft = TRY(list_draft(placer, layout, context, library, footprint))) {
    saved.push_back(*draft);
  }
  TRY(list_companions(placer, layout, shape, library, footprint));
  list_runtime(placer, layout, shape, program, footprint);
  list_request_buffers(model, settings, shape, footprint);
  list_saved_state(saved, settings, footprint.capacity.max_context, footprint);
  check_combinations(placer, shape, footprint);
  return {};
}

}  // namespace

bool introduce(const model::GgufModel& model, std::string_view name, Footprint& footprint) {
  const model::Spec& spec = model.spec;
  footprint.model =
      fmt::format("{}: {}, {} layers, {}, trained for {} tokens", name,
                  printable(spec.architecture), spec.layers.size(),
                  format_size(model.gguf.tensor_size()), format_count(spec.trained_context.value));
  footprint.revision = model.digest;
  footprint.quantization = model.main_type;
  footprint.trained_context = spec.trained_context;
  if (spec.unmodelled.empty()) return true;
  footprint.unmodelled.insert(footprint.unmodelled.end(), spec.unmodelled.begin(),
                              spec.unmodelled.end());
  const bool has_sizes = std::ranges::count(model.gguf.tensors, nullptr, &model::Tensor::type) == 0;
  footprint.add(0,
                {"weights", has_sizes ? Figure::exact(model.gguf.tensor_size()) : Figure::unknown(),
                 "the sizes of all tensors in the header"});
  for (const std::string_view item : {"kv_cache", "compute"}) {
    footprint.add(0, {item, Figure::unknown(), "it depends on what is not modelled"});
  }
  return false;
}

void note_layout(const Placer& placer, const Layout& layout, Footprint& footprint) {
  const auto count = [&](auto holds) {
    return static_cast<std::uint64_t>(std::ranges::count_if(layout.layers, holds));
  };
  footprint.layers = layout.layers.size();
  footprint.gpu_layers = count([&](Layout::Place place) { return place.device != placer.host(); });
  const std::uint64_t bare = count([](Layout::Place place) { return place.experts_on_host; });
  footprint.spills = !placer.gpus().empty() && !placer.own().gpu_layers &&
                     (footprint.gpu_layers < footprint.layers || bare > 0);
  if (!footprint.spills) return;
  const std::string what =
      footprint.gpu_layers == footprint.layers
          ? fmt::format("the experts of about {} of {} layers", bare, footprint.layers)
          : fmt::format("about {} of {} layers{}", footprint.layers - footprint.gpu_layers,
                        footprint.layers, bare > 0 ? " and all experts" : "");
  footprint.findings.push_back({"engine_offloads_part", Severity::warning,
                                fmt::format("Not all of it fits in GPU memory, so the engine will "
                                            "run {} on the CPU, which is slower.",
                                            what)});
}

Result<Footprint> estimate(const Command& command, const Machine& machine, Library& library) {
  const Arguments arguments = TRY(Arguments::read(command));
  Settings settings = TRY(read_settings(arguments));
  if (!command.assumed.model.empty())
    settings.main.location = {Location::Kind::path, command.assumed.model};
  Footprint footprint(machine.gpus.size());
  footprint.engine = fmt::format("llama.cpp b{}", known_build);
  check_arguments(arguments, footprint);
  if (arguments.text("--docker-repo")) return footprint;
  if (!settings.main.location) {
    footprint.unmodelled.emplace_back(
        "router mode: the command names no model, so the engine loads whichever ones are asked "
        "for");
    return footprint;
  }
  const Location& location = *settings.main.location;
  const model::GgufModel& model = *TRY(library.model(location, settings.metadata_overrides));
  if (introduce(model, name_of(location), footprint)) {
    TRY(list_all(TRY(Placer::make(model, settings, settings.main, machine)), library, footprint));
  } else {
    const Tokens context = settings.context.value_or(model.spec.trained_context);
    const Shape shape = shape_of(model, settings, settings.main, context);
    footprint.capacity = {shape.cells * shape.streams, shape.cells, shape.slots};
  }
  return footprint;
}

}  // namespace oomless::engine::llama_cpp
