#pragma once

// Each of these throws Input, naming the cause, if the file as a whole cannot be read.

#include "formats/text/text_file.h"

namespace floeline::formats {

/// The first bytes of a text file, after any byte order mark. Only in JSON may they be blank.
struct TextHead {
  TextLocation location;
  TextPosition start;
  std::string_view text;
};

TextFormat csv_format(const Context& context, const TextHead& head, const FileOptions& options);
/// JSON Lines, an array of objects, or objects that are spread over lines.
TextFormat json_format(const TextHead& head, std::int64_t max_record_bytes);

std::unique_ptr<SourceFile> open_parquet_file(const Context& context, const std::string& path,
                                              const FileOptions& options);

}  // namespace floeline::formats
