#include "report/terminal.h"

#include <algorithm>
#include <array>
#include <cmath>

#include <fmt/core.h>

#include "base/text.h"

namespace oomless::report {
namespace {

constexpr std::size_t line_width = 100;
constexpr double bar_width = 30;

}  // namespace

std::string Style::paint(Tone tone, std::string_view text) const {
  constexpr std::array<std::string_view, 6> codes{"", "1", "2", "32", "33", "31"};
  if (!colour || tone == Tone::plain || text.empty()) return std::string(text);
  return fmt::format("\x1b[{}m{}\x1b[0m", codes.at(static_cast<std::size_t>(tone)), text);
}

std::string Style::bar(double solid, double shaded, Tone tone) const {
  const auto cells = [](double fraction) {
    return std::lround(std::clamp(fraction, 0.0, 1.0) * bar_width);
  };
  const auto repeated = [](std::string_view piece, long count) {
    std::string text;
    while (count-- > 0) text += piece;
    return text;
  };
  const std::string used = repeated(unicode ? "█" : "#", cells(solid)) +
                           repeated(unicode ? "▒" : "+", cells(shaded) - cells(solid));
  return fmt::format("[{}{}]", paint(tone, used),
                     paint(Tone::faint, repeated(unicode ? "·" : ".", cells(1) - cells(shaded))));
}

std::string wrap(std::string_view lead, std::string_view text) {
  std::string lines(lead);
  std::size_t column = lead.size();
  for (const std::string_view word : split(text, ' ')) {
    if (column > lead.size() && column + 1 + word.size() > line_width) {
      lines.append("\n").append(lead.size(), ' ');
      column = lead.size();
    } else if (column > lead.size()) {
      lines += ' ';
      ++column;
    }
    lines += word;
    column += word.size();
  }
  return lines + "\n";
}

std::string Table::render(const Style& style) const {
  std::vector<std::size_t> widths(alignment_.size());
  for (const Row& row : rows_) {
    for (std::size_t i = 0; i < row.cells.size(); ++i) {
      widths.at(i) = std::max(widths.at(i), row.cells[i].text.size());
    }
  }
  std::string text;
  for (const Row& row : rows_) {
    for (std::size_t i = 0; i < row.cells.size(); ++i) {
      const std::string padding(widths[i] - row.cells[i].text.size(), ' ');
      const std::string cell = style.paint(row.cells[i].tone, row.cells[i].text);
      text.append("  ").append(alignment_[i] == 'r' ? padding + cell : cell + padding);
    }
    text.erase(text.find_last_not_of(' ') + 1);
    text.append("\n").append(style.paint(Tone::faint, row.note));
  }
  return text;
}

}  // namespace oomless::report
