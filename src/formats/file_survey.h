#pragma once

#include "formats/source_file.h"

namespace floeline::formats {

struct FileSplit {
  std::size_t file;
  std::size_t within_file;
};

/// Shows a shape every value of some files. Splits are surveyed in parallel and merged in order, a wave at a time so
/// that few shapes are held at once.
///
/// Types are settled only by the last value, but the first splits nearly always show them. So later ones draft their
/// rows in those types as they are surveyed, while memory allows, which spares parsing them twice.
class FileSurvey {
 public:
  /// The arguments outlive it. `before` is called with a split's number as its survey starts.
  FileSurvey(const Context& context, const FileOptions& options, std::span<const std::unique_ptr<SourceFile>> files,
             std::span<const FileSplit> splits, std::function<void(std::size_t)> before);

  RowShape run(const RowShape& known);
  /// Drops the drafts unless they have these columns.
  void keep_drafts_for(const SettledColumns& columns);

  /// About how many each file has.
  [[nodiscard]] const std::vector<std::int64_t>& rows() const { return rows_; }

 private:
  void survey_wave(std::size_t first, std::size_t count, const RowShape& known, RowShape& all);

  const Context& context_;
  const FileOptions& options_;
  std::span<const std::unique_ptr<SourceFile>> files_;
  std::span<const FileSplit> splits_;
  std::function<void(std::size_t)> before_;
  std::vector<std::int64_t> rows_;
  SettledColumns draft_columns_;
  std::optional<Layout> draft_;
};

}  // namespace floeline::formats
