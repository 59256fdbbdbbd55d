#include <cstdio>
#include <memory>

#include "base/text.h"
#include "cli/manual/examples.h"
#include "cli/measure/comparison_report.h"
#include "cli/verb.h"
#include "measure/envelope/setup.h"

namespace oomless::cli {
namespace {

struct CompareOptions {
  std::vector<std::string> files;
  double tolerance = compare::usual_tolerance;
  bool json = false;
};

Result<double> as_tolerance(std::string_view text) {
  const auto percent =
      text.ends_with('%') ? parse_number<double>(text.substr(0, text.size() - 1)) : std::nullopt;
  if (percent >= 0.0) return *percent / 100;
  return fail("{} is not a share such as 20%", in_quotes(text));
}

Result<Exit> run_compare(const CompareOptions& given, const Invocation& invocation) {
  if (given.files.size() != 2 || !invocation.command.empty())
    return fail("compare needs two envelopes");
  const envelope::Envelope before = TRY(envelope::read_envelope(given.files[0]));
  const envelope::Envelope after = TRY(envelope::read_envelope(given.files[1]));
  const compare::Comparison comparison = compare::compare(before, after, given.tolerance);
  const std::string text = given.json ? comparison_json(comparison)
                                      : comparison_report(comparison, "before", "after")
                                            .to_terminal(style_for(invocation.environment));
  std::fputs(text.c_str(), stdout);
  return comparison.regressions.empty() ? Exit::done : Exit::no;
}

}  // namespace

Verb compare_verb() {
  const auto given = std::make_shared<CompareOptions>();
  return {"compare",
          "Say what changed between two envelopes, and exit with 1 on a regression",
          examples::compare,
          {{"ENVELOPE", "TEXT", "The earlier and the later envelope.json, or their folders",
            onto(given->files, as_text), true},
           {"--tolerance", "N%", "How much slower or larger is no regression. Default: 20%",
            into(given->tolerance, as_tolerance)},
           {"--json", "", "Print one JSON object", into(given->json, as_switch)}},
          [given](const Invocation& invocation) { return run_compare(*given, invocation); }};
}

}  // namespace oomless::cli
