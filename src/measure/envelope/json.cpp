// One list of fields serves to write and to read. A field that is missing keeps its default, and
// one that is not known is passed over, so fields can be added within a version.

#include <algorithm>
#include <array>
#include <cmath>

#include <nlohmann/json.hpp>

#include "base/input.h"
#include "base/text.h"
#include "measure/envelope/envelope.h"

namespace oomless::envelope {
namespace {

using Json = nlohmann::ordered_json;

constexpr std::array<std::string_view, 5> statuses{"approved", "degraded", "rejected", "failed",
                                                   "skipped"};
constexpr std::size_t max_nesting = 16;

/// Of a list of anything but numbers. More cells than this would not fit `max_file`.
constexpr std::size_t max_items = 50'000;

#define FIELD(name) visit(#name, self.name)

template <class T, class Wanted>
concept Is = std::same_as<std::remove_const_t<T>, Wanted>;

void fields(Is<Setup> auto& self, auto visit) {
  FIELD(model), FIELD(revision), FIELD(quantization), FIELD(engine), FIELD(release), FIELD(flags);
  FIELD(cpu), FIELD(gpus), FIELD(host_limit_bytes), FIELD(gpu_limit_bytes);
  FIELD(kv_tokens), FIELD(max_context), FIELD(max_sequences);
}
void fields(Is<Cell> auto& self, auto visit) {
  FIELD(kind), FIELD(prompt_tokens), FIELD(output_tokens), FIELD(concurrency), FIELD(status);
  FIELD(reason), FIELD(completed), FIELD(rejected), FIELD(failed), FIELD(samples);
  FIELD(ttft_p50_s), FIELD(ttft_p95_s), FIELD(latency_p50_s), FIELD(latency_p95_s);
  FIELD(token_rate_p50), FIELD(token_rate_p5), FIELD(throughput), FIELD(queue_wait_mean_s);
  FIELD(preemptions), FIELD(output_tokens_mean), FIELD(overlap), FIELD(held_tokens);
  FIELD(peak_host_bytes), FIELD(peak_gpu_bytes), FIELD(wave_ttft_s), FIELD(wave_latency_s);
  FIELD(start_s), FIELD(duration_s), FIELD(other_traffic), FIELD(generator_bound);
}
void fields(Is<Limits> auto& self, auto visit) {
  FIELD(kv_tokens), FIELD(max_context), FIELD(max_sequences);
}
void fields(Is<Recovery> auto& self, auto visit) {
  FIELD(after), FIELD(works_after_s), FIELD(memory_before_bytes), FIELD(memory_after_bytes);
  FIELD(memory_returned), FIELD(abandoned_work_runs);
}
void fields(Is<Soak> auto& self, auto visit) {
  FIELD(verdict), FIELD(requests), FIELD(duration_s), FIELD(first_bytes), FIELD(last_bytes);
  FIELD(bytes_per_request);
}
void fields(Is<Overlap> auto& self, auto visit) { FIELD(second_ready_s), FIELD(reason); }
void fields(Is<Quality> auto& self, auto visit) {
  FIELD(file_digest), FIELD(passed), FIELD(answer_digests);
}
void fields(Is<Sample> auto& self, auto visit) { FIELD(t), FIELD(host_bytes), FIELD(gpu_bytes); }
void fields(Is<Memory> auto& self, auto visit) {
  FIELD(idle_host_bytes), FIELD(peak_host_bytes), FIELD(peak_unreclaimable_bytes);
  FIELD(idle_rss_bytes), FIELD(peak_rss_bytes);
  FIELD(peak_gpu_bytes), FIELD(request_bytes), FIELD(request_basis), FIELD(timeline);
}
void fields(Is<Prediction> auto& self, auto visit) {
  FIELD(capacity), FIELD(host_bytes), FIELD(host_high_bytes), FIELD(gpu_bytes),
      FIELD(gpu_high_bytes);
}
void fields(Is<Envelope> auto& self, auto visit) {
  FIELD(date), FIELD(complete), FIELD(setup), FIELD(load), FIELD(slo), FIELD(cold_start_s);
  FIELD(limits), FIELD(beyond), FIELD(warnings), FIELD(cells), FIELD(scenarios), FIELD(recovery);
  FIELD(soak), FIELD(overlap), FIELD(quality), FIELD(predicted), FIELD(memory);
}

#undef FIELD

template <class T>
concept Optional = requires(T value) {
  value.has_value();
};
template <class T>
concept Counted = Is<T, Bytes> || Is<T, Tokens>;
template <class T>
concept Map = requires {
  typename T::mapped_type;
};
template <class T>
concept List = !Is<T, std::string> && requires(T value) {
  value.pop_back();
};

// NOLINTBEGIN(misc-no-recursion): it goes as deep as the types do.
template <class T>
Json written(const T& value) {
  if constexpr (Optional<T>) {
    return value ? written(*value) : Json();
  } else if constexpr (Counted<T>) {
    return value.value;
  } else if constexpr (Is<T, Status>) {
    return name_of(value);
  } else if constexpr (Is<T, double>) {
    return std::round(value * 1e6) / 1e6;
  } else if constexpr (List<T>) {
    Json items = Json::array();
    for (const auto& item : value) items.push_back(written<typename T::value_type>(item));
    return items;
  } else if constexpr (Map<T> || Is<T, std::string> || std::is_arithmetic_v<T>) {
    return value;
  } else {
    Json object = Json::object();
    fields(value, [&](const char* name, const auto& field) { object[name] = written(field); });
    return object;
  }
}

template <class T>
Result<> read(const nlohmann::json& json, T& value) {
  if constexpr (Optional<T>) {
    if (!json.is_null()) return read(json, value.emplace());
  } else if constexpr (Counted<T>) {
    return read(json, value.value);
  } else if constexpr (Is<T, Status>) {
    const auto* const found =
        std::ranges::find(statuses, json.is_string() ? json.get<std::string>() : "");
    if (found == statuses.end()) return fail("it is not a status");
    value = static_cast<Status>(found - statuses.begin());
  } else if constexpr (Is<T, std::string>) {
    if (!json.is_string()) return fail("it is not a text");
    value = printable(json.get<std::string>());
  } else if constexpr (Is<T, bool>) {
    if (!json.is_boolean()) return fail("it is not true or false");
    value = json.get<bool>();
  } else if constexpr (std::is_arithmetic_v<T>) {
    if (!json.is_number() || (Is<T, std::uint64_t> && !json.is_number_unsigned()))
      return fail("it is not a {}number", Is<T, double> ? "" : "whole ");
    value = json.get<T>();
  } else if constexpr (List<T>) {
    if (!json.is_array()) return fail("it is not a list");
    if (!std::is_arithmetic_v<typename T::value_type> && json.size() > max_items)
      return fail("it has more items than the limit of {}", max_items);
    for (const nlohmann::json& entry : json) {
      typename T::value_type item{};
      TRY(at(fmt::format("item {}", value.size() + 1), read(entry, item)));
      value.push_back(std::move(item));
    }
  } else if (!json.is_object()) {
    return fail("it is not an object");
  } else if constexpr (Map<T>) {
    for (const auto& entry : json.items())
      TRY(at(in_quotes(entry.key()), read(entry.value(), value[printable(entry.key())])));
  } else {
    Result<> result;
    fields(value, [&](const char* name, auto& field) {
      if (result && json.contains(name)) result = at(name, read(json[name], field));
    });
    return result;
  }
  return {};
}
// NOLINTEND(misc-no-recursion)

}  // namespace

std::string_view name_of(Status status) { return statuses.at(static_cast<std::size_t>(status)); }

std::string to_json(const Envelope& envelope) {
  Json json{{"schema", schema}};
  json.update(written(envelope));
  return json.dump(1, ' ', false, Json::error_handler_t::replace) + "\n";
}

Result<Envelope> from_json(const std::string& text) try {
  TRY(check_json_size(text, max_nesting));
  const nlohmann::json json = nlohmann::json::parse(text);
  const std::string found =
      json.is_object() && json.contains("schema") && json["schema"].is_string()
          ? json["schema"].get<std::string>()
          : "";
  if (found != schema) {
    if (found.starts_with("oomless.envelope/"))
      return fail("its format is {}, and this release reads {}", in_quotes(found), schema);
    return fail("it is not an envelope, as `oomless measure` writes one");
  }
  Envelope envelope;
  TRY(read(json, envelope));
  const std::optional<Limits>& limits = envelope.limits;
  if (limits && (limits->kv_tokens == Tokens{} || limits->max_context == Tokens{} ||
                 limits->max_sequences == 0))
    return fail("limits: each of them must be at least 1");
  return envelope;
} catch (const Json::parse_error& error) {
  return fail("it is not JSON, at byte {}{}", error.byte, if_cut_short(text));
} catch (const Json::out_of_range&) {
  return fail("it has a number that is too large");
}

}  // namespace oomless::envelope
