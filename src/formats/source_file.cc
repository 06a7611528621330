#include "formats/source_file.h"

#include <filesystem>

#include "formats/formats.h"

namespace floeline::formats {
namespace {

using namespace std::string_view_literals;

constexpr std::int64_t kMagicBytes = 4;

/// In lower case, and ignoring a suffix such as `.gz`.
std::string extension_of(const std::string& path) {
  const std::filesystem::path name = to_lower(path);
  const std::string extension = name.extension();
  const bool is_wrapper = extension == ".gz" || extension == ".gzip" || extension == ".zst" || extension == ".zstd";
  return is_wrapper ? name.stem().extension().string() : extension;
}

arrow::Compression::type compression_of(std::string_view magic) {
  if (magic.starts_with("\x1F\x8B")) {
    return arrow::Compression::GZIP;
  }
  return magic.starts_with("\x28\xB5\x2F\xFD") ? arrow::Compression::ZSTD : arrow::Compression::UNCOMPRESSED;
}

void check_is_text(const std::string& path, std::string_view text) {
  const std::string_view first_line = text.substr(0, text.find_first_of("\r\n"));
  if (text.starts_with("PK\x03\x04") || text.starts_with("\xD0\xCF\x11\xE0")) {
    throw Error(ErrorKind::Input, "{} is a ZIP archive or a spreadsheet", path)
        .with_hint("Unpack it, or export it as CSV.");
  }
  if (first_line.contains('\0') || text.starts_with("Obj\x01"sv)) {
    throw Error(ErrorKind::Input, "{} is not CSV, JSON Lines or Parquet, or its encoding is not UTF-8", path)
        .with_hint(
            "If it is text, name its encoding, as with --encoding UTF-16LE (encoding: in a pipeline). Otherwise "
            "convert it. Text may be compressed with gzip or zstd.");
  }
}

bool is_json(std::string_view extension, std::string_view text) {
  if (extension == ".json" || extension == ".jsonl" || extension == ".ndjson") {
    return true;
  }
  if (extension == ".csv" || extension == ".tsv") {
    return text.starts_with("{\"") || text.starts_with("[{\"");
  }
  return text.starts_with('{') || (text.starts_with('[') && trim(text.substr(1)).starts_with('{'));
}

/// A byte order mark wins, so that one setting serves a folder in which some files have been saved again.
std::string encoding_of(std::string_view start, const io::TextOptions& options) {
  const std::string name = io::marked_encoding_of(start).value_or(options.encoding);
  return io::is_utf8_name(name) ? "" : name;
}

bool is_parquet(const std::string& path, const io::InputFile& input, std::string_view start) {
  // The two marks, and the footer's length.
  constexpr std::int64_t kLeastBytes = 3 * kMagicBytes;
  const std::string_view first = start.substr(0, kMagicBytes);
  if ((first == "PAR1" || first == "PARE") && input.size() >= kLeastBytes &&
      input.read(input.size() - kMagicBytes, kMagicBytes) == first) {
    if (first == "PARE") {
      throw Error(ErrorKind::Unsupported, "{} is encrypted Parquet, which is not supported", path);
    }
    return true;
  }
  // The first page's header starts with this byte.
  if ((extension_of(path) == ".parquet" && !start.empty()) || start == "PAR1" || start.starts_with("PAR1\x15")) {
    throw Error(ErrorKind::Input, "{} is not a whole Parquet file", path)
        .with_hint("{}", "PAR1"sv.starts_with(first) ? "It lacks its end. Wait until it is written, or copy it again."
                                                     : "If it is text or compressed, unpack or rename it.");
  }
  return false;
}

TextFormat text_format(const Context* context, const TextLocation& location, const FileOptions& options) {
  TextWindow window(location, {});
  window.extend();
  if (window.text().starts_with(kByteOrderMark)) {
    window.consume(kByteOrderMark.size(), 0);
  }
  check_is_text(location.path(), window.text());
  while (trim(window.text()).empty() && std::ssize(window.text()) <= options.max_record_bytes &&
         !window.reaches_end()) {
    window.extend();
  }
  const TextHead head{location, window.position(), window.text()};
  const bool holds_json = is_json(extension_of(location.path()), trim(head.text));
  if (!holds_json && trim(head.text).empty()) {
    throw Error(ErrorKind::Input, "{} is empty", location.path())
        .with_hint("Check whatever wrote it, or leave it out. A CSV file with no rows still has its header.");
  }
  return holds_json ? json_format(head, options) : csv_format(context, head, options);
}

}  // namespace

std::optional<TextLocation> locate_text(const std::shared_ptr<const FileAccess>& file, const io::TextOptions& options) {
  const auto input = file->open();
  std::string start = input->read(0, std::min(input->size(), kMagicBytes + 1));
  if (is_parquet(file->location(), *input, start)) {
    return std::nullopt;
  }
  TextLocation location{.file = file, .size = input->size(), .compression = compression_of(start)};
  if (location.is_compressed()) {
    TextWindow window(location, {});
    window.extend();
    start = window.text().substr(0, kMagicBytes);
  }
  location.encoding = encoding_of(start, options);
  return location;
}

TextFormat record_format(const TextLocation& location, const FileOptions& options) {
  return text_format(nullptr, location, options);
}

std::unique_ptr<SourceFile> open_source_file(const Context& context, const std::shared_ptr<const FileAccess>& file,
                                             const FileOptions& options) {
  const std::optional<TextLocation> location = locate_text(file, options.text);
  return location ? open_text_file(context, *location, text_format(&context, *location, options))
                  : open_parquet_file(context, file, options);
}

}  // namespace floeline::formats
