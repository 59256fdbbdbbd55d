// What nvidia-smi prints: its table, and the CSV of `--query-gpu` and `--query-compute-apps`.

#include <algorithm>
#include <utility>

#include "base/text.h"
#include "diagnose/incident.h"
#include "diagnose/signatures/pattern.h"

namespace oomless::diagnose {
namespace {

class TableReader {
 public:
  explicit TableReader(Incident& incident) : incident_(incident) {}

  void read(std::string_view line, std::size_t index) {
    static const RE2 gpu(R"(^\| +(\d+) +(\S.*?) +(?:On|Off|WDDM|TCC) +\|)", byte_options());
    static const RE2 memory(R"(\| *(\d+)MiB */ *(\d+)MiB *\|)", byte_options());
    static const RE2 process(R"(^\| +(\d+) +(?:\S+ +\S+ +)?(\d+) +[CGM+]+ +(.*?) +(\d+)MiB *\|)",
                             byte_options());
    std::uint64_t first = 0;
    std::uint64_t second = 0;
    std::uint64_t size = 0;
    std::string name;
    if (!line.starts_with('|')) {
      read_csv(line, index);
    } else if (RE2::PartialMatch(line, gpu, &first, &name)) {
      heading_ = {first, name};
    } else if (heading_ && RE2::PartialMatch(line, memory, &first, &second)) {
      Fact& fact = incident_.add_fact(FactKind::gpu_model, index);
      std::tie(fact.count, fact.name) = *std::exchange(heading_, std::nullopt);
      fact.size = mebibytes(first);
      fact.total = mebibytes(second);
    } else if (RE2::PartialMatch(line, process, &first, &second, &name, &size)) {
      Fact& fact = incident_.add_fact(FactKind::gpu_process, index);
      fact.bound = first;
      fact.count = second;
      fact.name = name;
      fact.size = mebibytes(size);
    }
  }

 private:
  void read_csv(std::string_view line, std::size_t index) {
    if (contains(line, "memory.total [MiB]") || contains(line, "_memory [MiB]")) {
      columns_ = split(line, ',');
      return;
    }
    if (columns_.empty()) return;
    const std::vector<std::string_view> cells = split(line, ',');
    if (cells.size() != columns_.size()) return columns_.clear();
    const auto cell = [&](std::string_view column) {
      const auto found = std::ranges::find(columns_, column, trim);
      return found == columns_.end() ? "" : trim(cells[std::size_t(found - columns_.begin())]);
    };
    const auto size = [&](std::string_view column) -> std::optional<Bytes> {
      const auto count = parse_number<std::uint64_t>(split(cell(column), ' ').front());
      return count ? std::optional(mebibytes(*count)) : std::nullopt;
    };
    if (const std::optional<Bytes> total = size("memory.total [MiB]")) {
      Fact& fact = incident_.add_fact(FactKind::gpu_model, index);
      fact.count = parse_number<std::uint64_t>(cell("index"));
      fact.name = cell("name");
      fact.size = size("memory.used [MiB]");
      fact.total = total;
    } else if (const std::optional<Bytes> used = size("used_gpu_memory [MiB]")) {
      Fact& fact = incident_.add_fact(FactKind::gpu_process, index);
      fact.bound = parse_number<std::uint64_t>(cell("index"));
      fact.count = parse_number<std::uint64_t>(cell("pid"));
      fact.name = cell("process_name");
      fact.size = used;
    }
  }

  Incident& incident_;
  std::optional<std::pair<std::uint64_t, std::string>> heading_;
  std::vector<std::string_view> columns_;
};

}  // namespace

void read_gpu_tables(Incident& incident) {
  const LogText& text = incident.texts.back();
  if (!contains(text.body(), "MiB")) return;
  TableReader reader(incident);
  for (std::size_t index = 0; index < text.lines().size(); ++index)
    reader.read(trim(text.line(index)), index);
}

}  // namespace oomless::diagnose
