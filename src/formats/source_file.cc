#include "formats/source_file.h"

#include <filesystem>

#include <fcntl.h>

#include "base/file_descriptor.h"
#include "formats/formats.h"
#include "formats/text/encoding.h"

namespace floeline::formats {
namespace {

using namespace std::string_view_literals;

constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";
constexpr std::int64_t kMagicBytes = 4;

struct Magic {
  std::string first;
  std::string last;
};

Magic magic_of(const std::string& path) {
  if (std::error_code ignored; std::filesystem::is_other(path, ignored)) {
    throw Error(ErrorKind::Input, "{} is a pipe or a device, which cannot be read twice", path)
        .with_hint("Save its content to a file, and give that.");
  }
  const FileDescriptor file(path, O_RDONLY);
  const std::int64_t count = std::min(file.size(), kMagicBytes);
  Magic magic{std::string(count, '\0'), std::string(count, '\0')};
  file.read_at(0, magic.first);
  file.read_at(file.size() - count, magic.last);
  return magic;
}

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
  return magic == "\x28\xB5\x2F\xFD" ? arrow::Compression::ZSTD : arrow::Compression::UNCOMPRESSED;
}

void check_is_text(const std::string& path, std::string_view text) {
  const std::string_view first_line = text.substr(0, text.find_first_of("\r\n"));
  if (text.starts_with("PK\x03\x04") || text.starts_with("\xD0\xCF\x11\xE0")) {
    throw Error(ErrorKind::Input, "{} is a ZIP archive or a spreadsheet", path)
        .with_hint("Unpack it, or export it as CSV.");
  }
  if (first_line.contains('\0') || text.starts_with("Obj\x01"sv)) {
    throw Error(ErrorKind::Input, "{} is not CSV, JSON Lines or Parquet", path)
        .with_hint("Convert it to one of those. The text formats may be compressed with gzip or zstd.");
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

std::unique_ptr<SourceFile> open_text(const Context& context, TextLocation location, const FileOptions& options) {
  location.encoding = find_encoding(context.events, location, options.text);
  TextWindow window(location, {});
  window.extend();
  if (window.text().starts_with(kByteOrderMark)) {
    window.consume(kByteOrderMark.size(), 0);
  }
  check_is_text(location.path, window.text());
  while (trim(window.text()).empty() && std::ssize(window.text()) <= options.max_record_bytes &&
         !window.reaches_end()) {
    window.extend();
  }
  const TextHead head{location, window.position(), window.text()};
  const bool holds_json = is_json(extension_of(location.path), trim(head.text));
  if (!holds_json && trim(head.text).empty()) {
    throw Error(ErrorKind::Input, "{} is empty", location.path)
        .with_hint("Check whatever wrote it, or leave it out. A CSV file with no rows still has its header.");
  }
  return open_text_file(context, location,
                        holds_json ? json_format(head, options.max_record_bytes) : csv_format(context, head, options));
}

}  // namespace

std::unique_ptr<SourceFile> open_source_file(const Context& context, const std::string& path,
                                             const FileOptions& options) {
  const Magic magic = magic_of(path);
  if (magic.first == "PAR1" && magic.last == "PAR1") {
    return open_parquet_file(context, path, options);
  }
  if (magic.first == "PARE" && magic.last == "PARE") {
    throw Error(ErrorKind::Unsupported, "{} is encrypted Parquet, which is not supported", path);
  }
  if (extension_of(path) == ".parquet" && !magic.first.empty()) {
    throw Error(ErrorKind::Input, "{} is not a whole Parquet file", path)
        .with_hint("{}", magic.first == "PAR1" ? "It lacks its end. Wait until it is written, or copy it again."
                                               : "If it is text or compressed, unpack or rename it.");
  }
  return open_text(context, {path, compression_of(magic.first)}, options);
}

}  // namespace floeline::formats
