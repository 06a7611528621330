#include "formats/file_survey.h"

namespace floeline::formats {

FileSurvey::FileSurvey(const Context& context, const FileOptions& options,
                       std::span<const std::unique_ptr<SourceFile>> files, std::span<const FileSplit> splits,
                       std::function<void(std::size_t)> before)
    : context_(context),
      options_(options),
      files_(files),
      splits_(splits),
      before_(std::move(before)),
      rows_(files.size()) {}

RowShape FileSurvey::run(const RowShape& known) {
  constexpr std::size_t kSplitsPerThread = 16;
  // Types that keep changing make drafts a waste.
  constexpr int kMostDraftLayouts = 4;
  RowShape all = known;
  int layouts = 0;
  for (std::size_t first = 0, count = 0; first < splits_.size(); first += count) {
    count = std::min(context_.pool.threads() * (first == 0 ? 1 : kSplitsPerThread), splits_.size() - first);
    if (first > 0 && layouts <= kMostDraftLayouts) {
      const SettledColumns columns{.fields = all.fields(), .untyped_places = untyped_places(all.shown_fields())};
      keep_drafts_for(columns);
      if (!draft_ && !columns.fields.empty() && ++layouts <= kMostDraftLayouts) {
        draft_.emplace(context_, options_, draft_columns_ = columns);
      }
    }
    survey_wave(first, count, known, all);
  }
  return all;
}

void FileSurvey::keep_drafts_for(const SettledColumns& columns) {
  if (draft_ && (columns.fields != draft_columns_.fields || columns.untyped_places != draft_columns_.untyped_places)) {
    draft_.reset();
    for (const auto& file : files_) {
      file->drop_drafts();
    }
  }
}

void FileSurvey::survey_wave(std::size_t first, std::size_t count, const RowShape& known, RowShape& all) {
  const Layout* draft = draft_ ? &*draft_ : nullptr;
  std::vector<RowShape> shapes(count, known);
  std::vector<std::int64_t> rows(count);
  context_.pool.for_each(count, [&](std::size_t i) {
    context_.throw_if_stopped();
    before_(first + i);
    const auto [file, split] = splits_[first + i];
    rows[i] = files_[file]->survey(split, shapes[i], draft);
  });
  for (std::size_t i = 0; i < count; ++i) {
    const auto [file, split] = splits_[first + i];
    if (!files_[file]->confirm_start(split)) {
      shapes[i] = known;
      rows[i] = files_[file]->survey(split, shapes[i], nullptr);
    }
    all.merge(shapes[i]);
    rows_[file] += rows[i];
  }
}

}  // namespace floeline::formats
