#pragma once

#include "formats/csv/csv_reader.h"
#include "formats/formats.h"

namespace floeline::formats {

struct CsvHeader {
  CsvDialect dialect;
  /// With its columns named as in the file.
  CsvTable table;
  /// Where the rows start.
  TextPosition end;
  /// The first column has values but no name, as pandas and R write their row labels.
  bool has_unnamed_index = false;
};

/// Finds the separator and the header, passing over a title. Throws Input where the file leaves them in doubt.
CsvHeader find_header(Events& events, const TextHead& head, const FileOptions& options);

}  // namespace floeline::formats
