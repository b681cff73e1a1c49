#include "pipeline/timeline.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "base/text.hpp"

namespace cjs::pipeline {
namespace {

constexpr int kPictureWidth = 960;
constexpr int kMargin = 16;
constexpr int kLineHeight = 20;
constexpr int kRowHeight = 34;
constexpr int kLetterWidth = 7;
// Okabe and Ito's colours, which the colour-blind can tell apart.
constexpr std::array kColours{"#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#f0e442"};

struct Look {
  const char* colour;
  int top;
  int height;
  std::size_t lane = 0;
  std::size_t lanes = 1;
};

Look look_of(Activity activity, std::size_t segment) {
  if (activity == Activity::compute) return {kColours.at(segment % kColours.size()), 6, 16};
  return activity == Activity::receive ? Look{"#999", 1, 4} : Look{"#333", 23, 4};
}

int width_of(const std::string& text) { return static_cast<int>(text.size()) * kLetterWidth; }

std::string label(double x, int y, const std::string& text, const char* attributes = "") {
  const std::string escaped = replace_all(replace_all(replace_all(text, "&", "&amp;"), "<", "&lt;"), ">", "&gt;");
  return fmt::format("<text x='{:.0f}' y='{}'{}>{}</text>\n", x, y, attributes, one_line(escaped));
}

std::string bar(double x, int y, double width, const Look& look) {
  const double height = look.height / static_cast<double>(look.lanes);
  return fmt::format("<rect x='{:.1f}' y='{:g}' width='{:.1f}' height='{:g}' fill='{}'/>\n", x,
                     y + look.top + height * static_cast<double>(look.lane), width, height, look.colour);
}

// Moves `y` to below it.
std::string legend(const Spec& spec, int& y) {
  std::string svg;
  int x = kMargin;
  const auto add = [&](const std::string& name, const Look& look) {
    if (x + width_of(name) + 2 * kMargin > kPictureWidth) {
      x = kMargin;
      y += kLineHeight;
    }
    const int height = std::min(look.height, 12);
    svg += bar(x, y, 14, {look.colour, -4 - height / 2, height}) + label(x + 19, y, name);
    x += width_of(name) + 38;
  };
  for (std::size_t index = 0; index < spec.segments.size(); ++index) {
    add(spec.segments[index].name, look_of(Activity::compute, index));
  }
  add("receiving", look_of(Activity::receive, 0));
  add("sending", look_of(Activity::send, 0));
  y += kMargin;
  return svg;
}

std::string axis(Millis length, int left, double scale, int top, int bottom) {
  constexpr std::array<Millis, 14> kTickSeconds{1, 2, 5, 10, 30, 60, 120, 300, 600, 1800, 3600, 7200, 21600, 86400};
  const auto fitting = std::ranges::find_if(kTickSeconds, [&](Millis tick) { return tick * 12'000 >= length; });
  const Millis tick = fitting != kTickSeconds.end() ? *fitting : (length / 12'000 / 86400 + 1) * 86400;
  const Millis unit = tick >= 3600 ? 3600 : tick >= 60 ? 60 : 1;
  std::string svg;
  for (Millis second = 0; second * 1000 <= length; second += tick) {
    const double x = left + static_cast<double>(second * 1000) * scale;
    svg += fmt::format("<path d='M{:.1f} {}V{}' stroke='#ddd'/>\n", x, top, bottom);
    svg += label(x, bottom + kMargin,
                 fmt::format("{} {}", second / unit,
                             unit == 1    ? "s"
                             : unit == 60 ? "min"
                                          : "h"),
                 " text-anchor='middle'");
  }
  return svg;
}

// In the order in which items flow: by the segment at which each PC spent most of its time.
std::vector<std::string> rows_of(const Spec& spec, const std::vector<Span>& spans) {
  std::map<std::string, std::vector<Millis>> spent;
  for (const Span& span : spans) {
    spent.try_emplace(span.pc, spec.segments.size()).first->second.at(span.segment) += span.to - span.from;
  }
  std::vector<std::string> rows;
  rows.reserve(spent.size());
  for (const auto& entry : spent) rows.push_back(entry.first);
  std::ranges::stable_sort(
      rows, {}, [&](const std::string& pc) { return std::ranges::max_element(spent[pc]) - spent[pc].begin(); });
  return rows;
}

// Items that a PC computed at once share the height of its row.
std::vector<std::pair<Span, Look>> looks_of(std::vector<Span> spans) {
  constexpr Millis kClockError = 30;
  std::ranges::stable_sort(spans, {}, &Span::from);
  std::map<std::string, std::vector<Millis>> lanes;  // when each is free again
  std::vector<std::pair<Span, Look>> looks;
  for (const Span& span : spans) {
    Look& look = looks.emplace_back(span, look_of(span.activity, span.segment)).second;
    if (span.activity != Activity::compute) continue;
    std::vector<Millis>& ends = lanes[span.pc];
    auto lane = std::ranges::find_if(ends, [&](Millis end) { return end <= span.from + kClockError; });
    if (lane == ends.end()) lane = ends.insert(lane, 0);
    *lane = span.to;
    look.lane = static_cast<std::size_t>(lane - ends.begin());
  }
  for (auto& [span, look] : looks) {
    if (span.activity == Activity::compute) look.lanes = lanes[span.pc].size();
  }
  return looks;
}

}  // namespace

std::string timeline_svg(const std::string& title, const Spec& spec, const std::vector<Span>& spans) {
  int top = 2 * kLineHeight + kMargin / 2;
  std::string body = label(kMargin, kLineHeight + 4, title, " font-size='15' font-weight='bold'") + legend(spec, top);
  const std::vector<std::string> rows = rows_of(spec, spans);
  int left = 0;
  for (const std::string& pc : rows) left = std::max(left, width_of(pc) + 2 * kMargin);
  const Millis start = spans.empty() ? 0 : std::ranges::min(spans, {}, &Span::from).from;
  const Millis length = spans.empty() ? 1 : std::max<Millis>(std::ranges::max(spans, {}, &Span::to).to - start, 1);
  const double scale = (kPictureWidth - left - 2 * kMargin) / static_cast<double>(length);
  const int bottom = top + static_cast<int>(rows.size()) * kRowHeight;
  body += axis(length, left, scale, top, bottom);

  std::map<std::string, int> heights;
  for (const std::string& pc : rows) {
    const int y = top + static_cast<int>(heights.size()) * kRowHeight;
    heights[pc] = y;
    body += label(kMargin, y + 18, pc);
  }
  for (const auto& [span, look] : looks_of(spans)) {
    const double width = static_cast<double>(span.to - span.from) * scale;
    // A gap keeps one item apart from the next.
    body += bar(left + static_cast<double>(span.from - start) * scale, heights[span.pc],
                width > 4 ? width - 1 : std::max(width, 0.3), look);
  }
  return fmt::format(
      "<svg xmlns='http://www.w3.org/2000/svg' width='{}' height='{}' font-family='sans-serif' font-size='12'>\n"
      "<rect width='100%' height='100%' fill='white'/>\n{}</svg>\n",
      kPictureWidth, bottom + 2 * kMargin, body);
}

}  // namespace cjs::pipeline
