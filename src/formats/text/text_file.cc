#include "formats/text/text_file.h"

#include <algorithm>

#include <nlohmann/json.hpp>

#include "formats/text/text_rows.h"

namespace floeline::formats {
namespace {

/// Text takes about this many times as long to read as the same bytes of Parquet, so its splits are smaller.
constexpr std::int64_t kTextCost = 8;

/// Builds a split's rows while it is surveyed, until one is bad or needs a warning, or memory is short.
class Drafting {
 public:
  Drafting(const TextFormat& format, const Layout& layout)
      : rows_(format, layout),
        draft_(std::make_unique<DraftRows>(layout.context().memory)),
        shows_all_(!format.header && !format.folders.empty()) {}

  /// False if the record can show nothing that the draft's types do not.
  bool add(RecordReader& reader) {
    RowNotes& notes = rows_.notes();
    notes.may_show_more = shows_all_;
    if (draft_ &&
        (!rows_.add(reader) || !notes.padded_numbers.empty() || (rows_.is_full() && !draft_->add(rows_.finish())))) {
      draft_.reset();
    }
    return !draft_ || notes.may_show_more;
  }

  /// Null if it was given up.
  std::unique_ptr<DraftRows> finish() {
    return draft_ && (rows_.is_empty() || draft_->add(rows_.finish())) ? std::move(draft_) : nullptr;
  }

 private:
  RecordRows rows_;
  std::unique_ptr<DraftRows> draft_;
  /// Whether a record has its own value for a folder's column decides where that column stands.
  bool shows_all_;
};

/// Only a pass from the start can be sure where records end, since a quote may hold line ends. To need no such pass,
/// the survey of each split guesses its start, and the end of the split before it confirms that.
class TextFile final : public SourceFile {
 public:
  TextFile(const Context& context, TextLocation location, TextFormat format)
      : context_(context), location_(std::move(location)), format_(std::move(format)) {}

  [[nodiscard]] std::optional<std::vector<std::string>> column_names() const override {
    std::optional<std::vector<std::string>> names = format_.header;
    if (names) {
      std::ranges::transform(format_.folders, std::back_inserter(*names), &FolderColumn::name);
    }
    return names;
  }

  std::size_t find_splits() override {
    const TextPosition first = first_new_record();
    splits_.push_back({.range = {.start = first}, .is_certain = true});
    // Each split of an object costs a request to open it.
    const std::int64_t step =
        std::max<std::int64_t>(context_.tuning.split_bytes / (location_.file->is_remote() ? 2 : kTextCost), 1);
    if (!location_.is_seekable() || location_.size - first.offset <= step) {
      return 1;
    }
    if (format_.has_lines) {
      for (std::int64_t offset = first.offset + step; offset < location_.size; offset += step) {
        splits_.back().range.end_offset = offset;
        splits_.push_back({.range = {.start = {.offset = offset}}});
      }
      return splits_.size();
    }
    for (const auto reader = format_.open_reader(location_, first); reader->next();) {
      if (const TextPosition end = reader->end();
          end.offset - splits_.back().range.start.offset >= step && end.offset < location_.size) {
        context_.throw_if_stopped();
        splits_.back().range.end_offset = end.offset;
        splits_.push_back({.range = {.start = end}, .is_certain = true});
      }
    }
    return splits_.size();
  }

  std::int64_t survey(std::size_t index, RowShape& shape, const Layout* draft) override {
    Split& split = splits_[index];
    split.draft.reset();
    if (split.is_certain) {
      return survey_from(*format_.open_reader(location_, split.range.start), split, shape, draft);
    }
    try {
      const auto reader = guess_start(split.range);
      return reader ? survey_from(*reader, split, shape, draft) : 0;
    } catch (const Error& error) {
      // It may come of a wrong guess. If not, it comes again, with the right line.
      if (error.kind() != ErrorKind::Input) {
        throw;
      }
      return 0;
    }
  }

  bool confirm_start(std::size_t index) override {
    Split& split = splits_[index];
    if (std::exchange(split.is_certain, true)) {
      return true;
    }
    const TextPosition start = splits_[index - 1].end.value();
    const TextPosition guess = std::exchange(split.range.start, start);
    if (!split.end || guess.offset != start.offset) {
      return false;
    }
    split.end->line += start.line - guess.line;
    return true;
  }

  [[nodiscard]] Json describe_split(std::size_t index) const override {
    const TextSplit& range = splits_[index].range;
    return Json::array({range.start.offset, range.start.line, range.end_offset});
  }

  std::size_t adopt_split(const Json& description) override {
    splits_.push_back(
        {.range = {.start = {.offset = description.at(0), .line = description.at(1)}, .end_offset = description.at(2)},
         .is_certain = true});
    return splits_.size() - 1;
  }

  [[nodiscard]] exec::BatchStream read(std::size_t index, const Layout& layout,
                                       std::vector<int> columns) const override {
    const TextSplit& range = splits_[index].range;
    context_.events.data_bytes_read += stored_bytes(range);
    return read_text_split(location_, format_, range, layout, std::move(columns), take_draft(splits_[index]));
  }

  void drop_drafts() const override {
    std::ranges::for_each(splits_, [&](const Split& split) { take_draft(split); });
  }

 private:
  struct Split {
    TextSplit range;
    bool is_certain = false;
    /// Where its survey ended.
    std::optional<TextPosition> end;
    mutable std::unique_ptr<DraftRows> draft;
  };

  std::unique_ptr<DraftRows> take_draft(const Split& split) const {
    const std::scoped_lock lock(drafts_mutex_);
    return std::move(split.draft);
  }

  /// Small splits are soon parsed again, and thousands of small batches would take more memory than they are charged.
  [[nodiscard]] bool is_worth_drafting(const TextSplit& range, const Layout& layout) const {
    const auto is_known = [&](const std::string& name) { return layout.has(name); };
    return stored_bytes(range) >= context_.tuning.split_bytes / kTextCost / 16 &&
           (!format_.header || std::ranges::all_of(*format_.header, is_known));
  }

  [[nodiscard]] TextPosition first_new_record() const {
    const std::int64_t begin = location_.file->found().begin;
    std::optional<TextPosition> last_old;
    if (begin > 0) {
      for (const auto old = format_.open_reader(location_.first_bytes(begin), format_.first_record); old->next();) {
        context_.throw_if_stopped();
        last_old = old->start();
      }
    }
    if (!last_old) {
      return format_.first_record;
    }
    // Its line end may be among the new bytes.
    const auto reader = format_.open_reader(location_, *last_old);
    reader->next();
    return reader->end();
  }

  /// A reader that has run up to the split from some lines before it, or null if no line starts near enough.
  std::unique_ptr<RecordReader> guess_start(TextSplit& range) const {
    constexpr std::int64_t kRunUpBytes = std::int64_t{32} << 10;
    const std::int64_t offset = range.start.offset;
    const std::int64_t length = std::min(range.end_offset, location_.size) - offset;
    const std::int64_t from = std::max(offset - std::min(kRunUpBytes, length), splits_.front().range.start.offset);
    TextWindow window(location_, {.offset = from});
    const auto line = static_cast<std::int64_t>(window.line_length(format_.newline, length));
    if (line > length || line == std::ssize(window.text())) {
      return nullptr;
    }
    auto reader = format_.open_reader(location_, {.offset = from + line + 1});
    reader->expect_end(range.end_offset);
    while (TextSplit{.end_offset = offset}.next(*reader)) {
    }
    range.start = reader->end();
    return reader;
  }

  std::int64_t survey_from(RecordReader& reader, Split& split, RowShape& shape, const Layout* draft) const {
    constexpr std::int64_t kRecordsForEstimate = 100;
    const TextSplit& range = split.range;
    const bool is_last = &split == &splits_.back();
    reader.expect_end(range.end_offset);
    std::optional<Drafting> drafting;
    if (draft != nullptr && is_worth_drafting(range, *draft)) {
      drafting.emplace(format_, *draft);
    }
    std::int64_t records = 0;
    for (bool needs_values = true; range.next(reader);) {
      if (++records % kRecordsBetweenStopChecks == 0) {
        context_.throw_if_stopped();
      }
      if ((!drafting || drafting->add(reader)) && needs_values) {
        needs_values = reader.survey(shape);
      }
      if (!needs_values && !drafting && is_last && records >= kRecordsForEstimate) {
        records = std::max(records, stored_bytes(range) / ((reader.end().offset - range.start.offset) / records));
        break;
      }
    }
    if (records > 0 && format_.header) {
      std::ranges::for_each(format_.folders, [&](const FolderColumn& folder) { folder.show_to(shape); });
    }
    split.end = reader.end();
    split.draft = drafting ? drafting->finish() : nullptr;
    return records;
  }

  [[nodiscard]] std::int64_t stored_bytes(const TextSplit& range) const {
    const bool is_first = !location_.is_seekable() || range.start.offset == format_.first_record.offset;
    return std::max<std::int64_t>(std::min(range.end_offset, location_.size) - (is_first ? 0 : range.start.offset), 0);
  }

  const Context& context_;
  TextLocation location_;
  TextFormat format_;
  std::vector<Split> splits_;
  mutable std::mutex drafts_mutex_;
};

}  // namespace

void RecordReader::take_line(char newline) {
  constexpr std::size_t kKeptBytes = 4096;
  // One more byte, for the CR of a CRLF.
  const std::size_t length = window_.line_length(newline, max_record_bytes_ + 1);
  bytes_ = window_.text().substr(0, length);
  bytes_.remove_suffix(bytes_.ends_with('\r') ? 1 : 0);
  if (bytes_.size() > max_record_bytes_) {
    flaw_ = fmt::format("the record is longer than the limit of {}", format_bytes(max_record_bytes_));
    start_of_long_line_ = bytes_.substr(0, std::min(kKeptBytes, max_record_bytes_));
    bytes_ = start_of_long_line_;
    window_.skip_line(newline);
  } else {
    window_.consume(std::min(length + 1, window_.text().size()), 1);
  }
}

std::unique_ptr<SourceFile> open_text_file(const Context& context, const TextLocation& location, TextFormat format) {
  return std::make_unique<TextFile>(context, location, std::move(format));
}

Problem RecordReader::encoding_problem(std::string_view reason) const {
  const bool is_at_end = end().offset - start().offset == std::ssize(bytes_);
  return {.reason = fmt::format("{}, so the file may {}need `encoding`", reason, is_at_end ? "be cut short or " : ""),
          .hint = kEncodingHint};
}

}  // namespace floeline::formats
