#pragma once

// Each of these throws Input, naming the cause, if the file as a whole cannot be read.

#include "formats/text/text_file.h"

namespace floeline::formats {

constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";

/// The first bytes of a text file, after any byte order mark. Only in JSON may they be blank.
struct TextHead {
  TextLocation location;
  TextPosition start;
  std::string_view text;
};

/// How the file's bytes become text. Nothing if it is Parquet.
std::optional<TextLocation> locate_text(const std::shared_ptr<const FileAccess>& file, const io::TextOptions& options);
/// A format that serves only to tell where records end. It logs nothing.
TextFormat record_format(const TextLocation& location, const FileOptions& options);

/// With no context, the values are not looked at, and the format is as record_format() gives it.
TextFormat csv_format(const Context* context, const TextHead& head, const FileOptions& options);
/// JSON Lines, an array of objects, or objects that are spread over lines.
TextFormat json_format(const TextHead& head, const FileOptions& options);

std::unique_ptr<SourceFile> open_parquet_file(const Context& context, const std::shared_ptr<const FileAccess>& file,
                                              const FileOptions& options);

}  // namespace floeline::formats
