#include "launch/shell/expand.h"
#include "launch/shell/script.h"
#include "support.h"

namespace oomless::launch::shell {
namespace {

SimpleCommand last_command(std::string_view script, const Variables& variables = {}) {
  const std::vector<std::string> parameters{"name", "one", "two words"};
  return read_script(script, variables, parameters).value().back();
}

TEST(Script, SplitsWordsAsAShellDoes) {
  const std::vector<std::pair<std::string, std::string>> cases{
      {"a \\\n  b\t'c d' \"e\\\"f\" g\\ h ''", "a|b|c d|e\"f|g h|"},
      {"cd /x && exec a b # c", "a|b"},
      {"a b >log 2>&1 <in c &", "a|b|c"},
      {"F='-x 1'; G=$F; a $G \"$G\" '$G'", "a|-x|1|-x 1|$G"},
      {"E=; a ${U:-1} ${E:-2} ${E-3} ${U:+4} ${V:=5} $V", "a|1|2|5|5"},
      {"F=a; F+=' b'; $F ${F:+\"c\"}", "a|b|c"},
      {"a \"$@\" $1", "a|one|two words|one"},
      {"if true; then a b; fi", "a|b"},
      {"a b\ncat <<EOF\nit's c d\nEOF\n", "cat"},
      {"a --json '{\"k\": [1, 2]}'", "a|--json|{\"k\": [1, 2]}"}};
  for (const auto& [script, words] : cases) {
    EXPECT_EQ(join(last_command(script).words, "|"), words) << script;
  }
}

TEST(Script, PassesOnOnlyExportedVariables) {
  const SimpleCommand launch =
      last_command("A=1; export B=2; C=3; export C; D=4; E=5 a", {{{"D", "0"}}});
  EXPECT_EQ(launch.variables.values, (TextMap{{"B", "2"}, {"C", "3"}, {"D", "4"}, {"E", "5"}}));
}

TEST(Script, NamesWhatOnlyRunningCouldTell) {
  const std::vector<std::pair<std::string, std::string>> cases{
      {"a $(nvidia-smi -L | wc -l)", "the shell computes"},
      {"a `nproc`", "the shell computes"},
      {"F=(-x 1); a \"${F[@]}\"", "the shell computes"},
      {"a $N", "N, which the manifest does not set"},
      {"N=1; if [ -f x ]; then N=2; fi; a $N", "set in a branch"},
      {"N=1; [ -f x ] &&\n N=2; a $N", "set in a branch"},
      {". /etc/env; a ${N:-1}", "may come from the script"}};
  for (const auto& [script, cause] : cases) {
    const SimpleCommand launch = last_command(script);
    EXPECT_TRUE(contains(launch.variables.unknown_in(launch.words.at(1)).value_or(""), cause))
        << script;
  }
}

TEST(Script, IsBounded) {
  std::string doubling = "A=xx";
  for (int i = 0; i < 64; ++i) doubling += "; A=$A$A";
  EXPECT_TRUE(fails_with(read_script(doubling, {}, {}), "over the limit"));
  EXPECT_TRUE(fails_with(read_script("a 'b", {}, {}), "never closed"));
  EXPECT_TRUE(fails_with(commands_started_by({{"/a.sh"}}, {{"/a.sh", "sh /a.sh"}}), "16 scripts"));
}

TEST(Variables, ExpandAsTheKubeletDoes) {
  const Variables variables{{{"A", "1"}}};
  EXPECT_EQ(variables.expand("$(A) $$(A) $(B) $A $$ $("), "1 $(A) $(B) $A $ $(");
}

}  // namespace
}  // namespace oomless::launch::shell
