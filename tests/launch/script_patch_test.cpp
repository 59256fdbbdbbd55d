#include "engine/settings_list.h"
#include "launch/shell/source.h"
#include "support.h"

namespace oomless::launch::shell {
namespace {

Patch patch_with(const std::string& script, const std::string& setting, const std::string& value) {
  const Launch launch = source().read({"start.sh", script}).value().at(0);
  const Edits edits{.command = engine::with_setting(launch.command, setting, value).value()};
  return launch.origin->patch({&edits, 1});
}

TEST(ScriptPatch, KeepsCommentsQuotesAndVariables) {
  EXPECT_EQ(patch_with("#!/bin/sh\n# Ours.\nM=m\nexec vllm serve \"$M\" --max-model-len 9 \\\n  "
                       "--api-key $KEY >log  # Done.\n",
                       "max-model-len", "5")
                .text,
            "#!/bin/sh\n# Ours.\nM=m\nexec vllm serve \"$M\" \\\n  --api-key $KEY --max-model-len "
            "5 >log  # Done.\n");
}

TEST(ScriptPatch, SetsAVariableInFrontOfTheProgram) {
  EXPECT_EQ(patch_with("A=1 nice llama-server -m m", "GGML_X", "a b").text,
            "A=1 nice env 'GGML_X=a b' llama-server -m m");
}

TEST(ScriptPatch, AddsAfterAnExpansionOfSeveralWords) {
  EXPECT_EQ(patch_with("F='-m m '; llama-server $F; ls", "c", "5").text,
            "F='-m m '; llama-server $F -c 5; ls");
}

TEST(ScriptPatch, IsEmptyWhereItWouldHaveToGuess) {
  for (const char* script : {"F='-c 9 -m m'; llama-server $F", "sh -c 'llama-server -m m -c 9'"}) {
    const Patch patch = patch_with(script, "c", "5");
    EXPECT_TRUE(patch.is_empty) << patch.text;
    EXPECT_EQ(patch.text, script);
  }
}

TEST(ScriptSources, NameTheEnginesLine) {
  EXPECT_EQ(source().read({"a.sh", "pip install vllm\n\nvllm serve m"}).value().at(0).line, 3);
  EXPECT_TRUE(fails_with(source().read({"a.sh", "vllm bench"}), "no command in it runs an engine"));
}

}  // namespace

}  // namespace oomless::launch::shell
