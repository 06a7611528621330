#pragma once

#include "data/scan/file_scan.h"

namespace floeline::data {

/// Rows of one file that a change removes, or adds.
struct Piece {
  iceberg::DataFile file;
  RowSelection rows;
  std::int64_t row_count = 0;
  bool is_added = false;
};

/// The rows of some pieces, as a row source.
class PieceScan final : public FileScan {
 public:
  PieceScan(const Context& context, const iceberg::Table& table, const iceberg::Schema& schema,
            std::vector<Piece> pieces)
      : FileScan(context, table, schema), pieces_(std::move(pieces)) {
    for (const Piece& piece : pieces_) {
      add_splits(piece.file, piece.row_count);
    }
  }

 private:
  [[nodiscard]] const iceberg::DataFile& data_file(std::size_t file) const override { return pieces_[file].file; }
  [[nodiscard]] RowSelection selection(std::size_t file) const override { return pieces_[file].rows; }

  std::vector<Piece> pieces_;
};

}  // namespace floeline::data
