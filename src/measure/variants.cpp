#include "measure/variants.h"

#include <algorithm>

#include "base/text.h"
#include "engine/settings_list.h"
#include "platform/host/files.h"

namespace oomless::measure {
namespace {

std::vector<std::string> folders_for(const std::string& parent,
                                     const std::vector<std::string>& values) {
  constexpr std::size_t longest_name = 100;
  std::vector<std::string> folders;
  for (const std::string& value : values) {
    std::string name = value.substr(0, longest_name);
    std::ranges::replace_if(
        name, [](char c) { return !is_in_identifier(c) && c != '-'; }, '_');
    std::string folder = fmt::format("{}/{}", parent, name);
    if (std::ranges::count(folders, folder) > 0) folder += fmt::format("-{}", folders.size() + 1);
    folders.push_back(std::move(folder));
  }
  return folders;
}

}  // namespace

Result<bool> run_variants(const Options& options, const Variation& variation, const Output& output,
                          const VariantCallbacks& callbacks) {
  const std::vector<std::string>& values = variation.values;
  std::vector<Options> runs(values.size(), options);
  for (std::size_t i = 0; i < values.size(); ++i) {
    for (const std::string& name : variation.names)
      runs[i].command = TRY(at("--vary", engine::with_setting(*runs[i].command, name, values[i])));
  }
  const std::vector<std::string> folders = folders_for(output.folder, values);
  // An interrupted series has not begun its later runs.
  const auto resume =
      output.resume == Output::Resume::no ? Output::Resume::no : Output::Resume::if_present;
  std::vector<envelope::Envelope> envelopes;
  for (std::size_t i = 0; i < values.size(); ++i) {
    callbacks.notify(fmt::format("measuring {} into {}",
                                 printable(join(variation.names, " and ") + " " + values[i]),
                                 printable(folders[i])));
    const Result<envelope::Envelope> measured =
        run_measurement(runs[i], {folders[i], resume, output.margin}, callbacks.run);
    if (!measured && i == 0) return tl::make_unexpected(measured.error());
    if (!measured) callbacks.notify(measured.error().message);
    envelopes.push_back(measured ? *measured : envelope::Envelope{.load = envelopes.front().load});
    if (*callbacks.run.observer.is_interrupted != 0) return false;
  }
  for (std::size_t i = 1; i < values.size(); ++i) {
    const compare::Comparison comparison = compare::compare(
        envelopes.front(), envelopes[i], compare::usual_tolerance, variation.names.size());
    const report::Document page = callbacks.render(comparison, values.front(), values[i]);
    TRY(host::replace_file(folders[i] + "/comparison.md", page.to_markdown()));
    callbacks.compared(comparison, page);
  }
  return true;
}

}  // namespace oomless::measure
