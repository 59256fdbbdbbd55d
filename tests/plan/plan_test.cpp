#include "memory_files.h"
#include "plan/command_request.h"
#include "plan/grid.h"
#include "plan/preflight.h"
#include "planning.h"

namespace oomless::plan {
namespace {

Verdict verdict_for(Figure size, Bytes capacity) {
  engine::Footprint footprint(0);
  footprint.add(0, {"weights", size});
  return judge(footprint, {.host = capacity});
}

TEST(Verdicts, FitsMeansThatTheUpperBoundDoes) {
  const Figure size = Figure::estimated(Bytes{100}, 0.5, 1.5);
  EXPECT_EQ(verdict_for(size, Bytes{150}), Verdict::fits);
  EXPECT_EQ(verdict_for(size, Bytes{149}), Verdict::tight);
  EXPECT_EQ(verdict_for(size, Bytes{100}), Verdict::tight);
  EXPECT_EQ(verdict_for(size, Bytes{99}), Verdict::does_not_fit);
}

TEST(Verdicts, ARiskARefusalAndAnUnknownEachOverrideRoomToSpare) {
  const engine::Machine machine{.host = gibibytes(1)};
  engine::Footprint footprint(0);
  footprint.risk = "it may not start";
  EXPECT_EQ(judge(footprint, machine), Verdict::tight);
  footprint.refuse("code", "it will not start");
  EXPECT_EQ(judge(footprint, machine), Verdict::does_not_fit);
  footprint.unmodelled.emplace_back("--novel");
  EXPECT_EQ(judge(footprint, machine), Verdict::unknown);
}

TEST(Suggestions, EachOneFitsAndSaysWhatItCosts) {
  const engine::Machine machine = machine_with("RTX 4090");
  for (const char* line : {"vllm serve llama-3.1-8b", "transformers serve llama-3.1-8b"}) {
    const Plan plan = make_plan(command_from(line), machine, offline_library()).value();
    EXPECT_EQ(plan.verdict, Verdict::does_not_fit) << line;
    EXPECT_FALSE(plan.suggestions.empty()) << line;
    for (const Suggestion& suggestion : plan.suggestions) {
      EXPECT_TRUE(is_sure_to_fit(suggestion.command, machine, offline_library())) << line;
      EXPECT_NE(suggestion.costs, "") << line;
    }
  }
}

TEST(Suggestions, AModelTooLargeForAnySettingIsToldHowManyGpusItNeeds) {
  const Plan plan =
      make_plan(command_from("vllm serve llama-3.3-70b"), machine_with("H100"), offline_library())
          .value();
  EXPECT_EQ(plan.verdict, Verdict::does_not_fit);
  EXPECT_TRUE(has_finding(plan.footprint, "more_gpus_fit"));
}

TEST(Grid, MoreUsersNeverFitWhereFewerDoNot) {
  const engine::Command command = command_from("vllm serve llama-3.1-8b --max-model-len 4096");
  const engine::Machine machine = machine_with("RTX 4090");
  const Plan plan = make_plan(command, machine, offline_library()).value();
  const std::vector<Cell> cells = make_grid(command, plan, machine, offline_library());
  EXPECT_EQ(cells.at(0).verdict, Verdict::fits);
  EXPECT_EQ(cells.back().verdict, Verdict::does_not_fit);
  for (std::size_t i = 1; i < cells.size(); ++i)
    EXPECT_TRUE(cells[i].load.context > cells[i - 1].load.context ||
                cells[i].verdict >= cells[i - 1].verdict)
        << i;
}

TEST(BareModels, GoToTheEngineOfTheirFormat) {
  MemoryFiles files;
  files.texts = {{"folder/config.json", "{}"}, {"blob", "GGUF"}};
  const std::vector<std::pair<std::string, std::string>> cases{
      {"m.gguf", "llama-server -m m.gguf"},
      {"blob", "llama-server -m blob"},
      {"owner/repo:Q4_0", "llama-server -hf owner/repo:Q4_0"},
      {"folder", "vllm serve folder"},
      {"owner/repo", "vllm serve owner/repo"},
      {"qwen3:8b", "ollama run qwen3:8b"}};
  for (const auto& [model, command] : cases)
    EXPECT_EQ(join(choose_launch({model}, {}, files).value().command.words(), " "), command);
}

Result<Preflight> preflight_of(std::string_view line, bool force = false) {
  const PreflightOptions options{.force = force, .log = [](Severity, const std::string&) {}};
  return preflight(command_from(line), machine_with("RTX 4090"), options, offline_library());
}

TEST(Preflights, WhatDoesNotFitStartsOnlyByForce) {
  EXPECT_TRUE(preflight_of("vllm serve llama-3.1-8b").value().refusal);
  EXPECT_FALSE(preflight_of("vllm serve llama-3.1-8b", /*force=*/true).value().refusal);
  EXPECT_EQ(preflight_of("vllm serve llama-3.1-8b --max-model-len 4096 --max-num-seqs 7")
                .value()
                .capacity.slots,
            7U);
}

TEST(Preflights, AnEngineWithNoPoolGetsTheLargestBudgetThatFits) {
  const Preflight result = preflight_of("transformers serve llama-3.1-8b").value();
  const Tokens pool = result.capacity.pool.value();
  const auto fits = [&](Tokens tokens) {
    return is_sure_to_fit(set_up_for(command_from("transformers serve llama-3.1-8b"), {tokens}),
                          machine_with("RTX 4090"), offline_library());
  };
  EXPECT_TRUE(fits(pool));
  EXPECT_FALSE(fits(pool + Tokens{256}));
  EXPECT_EQ(engine::flag_value(result.command.arguments, "--max-model-len"),
            std::to_string(pool.value));
  EXPECT_TRUE(fails_with(preflight_of("transformers serve"), "--kv-tokens"));
}

}  // namespace

}  // namespace oomless::plan
