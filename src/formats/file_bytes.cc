#include "formats/file_bytes.h"

#include <algorithm>

#include "formats/formats.h"

namespace floeline::formats {
namespace {

/// How a text ends. Offsets count bytes after decompression and decoding.
struct TextEnd {
  std::int64_t length = 0;
  std::int64_t after_last_newline = 0;
  /// Its last byte, unless it has none but a byte order mark.
  std::optional<char> last;
};

TextEnd end_of(const TextLocation& location, char newline) {
  TextEnd end;
  for (TextWindow window(location, {}); window.extend(); window.consume(window.text().size(), 0)) {
    const std::string_view text = window.text();
    if (const std::size_t found = text.rfind(newline); found != std::string_view::npos) {
      end.after_last_newline = end.length + static_cast<std::int64_t>(found) + 1;
    }
    if (end.length > 0 || text != kByteOrderMark) {
      end.last = text.back();
    }
    end.length += std::ssize(text);
  }
  return end;
}

/// For text that is not compressed.
bool ends_with_line_end(const TextLocation& location) {
  constexpr std::int64_t kWidestCharacter = 4;
  const std::int64_t count = std::min(location.size, kWidestCharacter);
  std::string tail = location.file->open()->read(location.size - count, count);
  if (!location.encoding.empty()) {
    try {
      const std::string encoded = std::exchange(tail, {});
      io::TextDecoder(location.encoding).decode(encoded, true, tail);
    } catch (const Error&) {
      return false;
    }
  }
  return tail.ends_with('\n') || tail.ends_with('\r');
}

/// How many of the file's bytes give `length` bytes of UTF-8.
std::int64_t encoded_length(const TextLocation& location, std::int64_t length) {
  // No byte grows more than this, so a step never passes the end.
  constexpr std::int64_t kMostGrowth = 16;
  constexpr std::int64_t kLongestStep = std::int64_t{1} << 20;
  if (location.encoding.empty()) {
    return length;
  }
  const auto input = location.file->open();
  io::TextDecoder decoder(location.encoding);
  std::int64_t offset = 0;
  for (std::string text; length > 0 && offset < location.size; length -= std::ssize(text)) {
    const std::int64_t step = std::clamp<std::int64_t>(length / kMostGrowth, 1, kLongestStep);
    const std::string bytes = input->read(offset, std::min(step, location.size - offset));
    text.clear();
    decoder.decode(bytes, false, text);
    offset += std::ssize(bytes);
  }
  return offset;
}

struct LastRecords {
  /// The first whose quote or bracket is open at the end of the text.
  std::optional<TextPosition> open;
  /// Where the last one starts and ends.
  std::int64_t start = 0;
  std::int64_t end = 0;
};

LastRecords last_records(const Context& context, const TextLocation& location, const TextFormat& format) {
  LastRecords last;
  const auto reader = format.open_reader(location, format.first_record);
  try {
    while (!reader->is_open() && reader->next()) {
      context.throw_if_stopped();
      last.start = reader->start().offset;
      last.end = reader->end().offset;
    }
  } catch (const Error&) {
    if (!reader->is_open()) {
      throw;
    }
  }
  if (reader->is_open()) {
    last.open = reader->start();
  }
  return last;
}

/// Whether a record that the old text left open is read in another way now.
bool has_closed(const TextLocation& location, const TextFormat& format, TextPosition record) {
  const auto reader = format.open_reader(location, record);
  return !format.has_lines || !reader->next() || !reader->is_open();
}

/// Whether the text from `offset` on starts by ending its line.
bool ends_line_at(const TextLocation& location, std::int64_t offset, char newline) {
  TextWindow window(location, {.offset = offset});
  window.extend();
  const std::size_t first = newline == '\n' ? window.text().find_first_not_of('\r') : 0;
  return first >= window.text().size() || window.text()[first] == newline;
}

/// Gives `fallback` for bad content, since reading the file says what is wrong with it.
template <typename Result, typename Action>
Result unless_bad(Result fallback, const Action& action) {
  try {
    return action();
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::Input && error.kind() != ErrorKind::Unsupported) {
      throw;
    }
    return fallback;
  }
}

std::shared_ptr<FileAccess> held_open(const FoundFile& file, const FileOptions& options) {
  auto access = std::make_shared<FileAccess>(file, options.storage.get());
  access->hold();
  return access;
}

}  // namespace

Fingerprint content_fingerprint(const Context& context, io::Storage& storage, const FoundFile& file,
                                std::int64_t length) {
  // Tables store the fingerprints of loaded files, so the size of a piece must never change.
  constexpr std::int64_t kPieceBytes = std::int64_t{8} << 20;
  constexpr std::int64_t kReadBytes = std::int64_t{256} << 10;
  ensure(length <= file.size, "no more of a file is hashed than was listed");
  const FileAccess access(file, &storage);
  std::vector<Fingerprint> pieces((length + kPieceBytes - 1) / kPieceBytes);
  context.pool.for_each(pieces.size(), [&](std::size_t piece) {
    context.throw_if_stopped();
    const std::int64_t begin = static_cast<std::int64_t>(piece) * kPieceBytes;
    const std::int64_t end = std::min(begin + kPieceBytes, length);
    const auto input = access.open();
    input->prefetch(std::array{io::ByteRange{begin, end - begin}});
    Fingerprinter fingerprinter;
    std::string bytes;
    for (std::int64_t offset = begin; offset < end; offset += kReadBytes) {
      bytes.resize(std::min(kReadBytes, end - offset));
      input->read_at(offset, bytes);
      fingerprinter.add(bytes);
    }
    pieces[piece] = fingerprinter.result();
  });
  if (pieces.size() == 1) {
    return pieces.front();
  }
  Fingerprinter all;
  std::ranges::for_each(pieces, [&](const Fingerprint& piece) { all.add(piece.hex()); });
  return all.result();
}

bool can_be_cut_at_lines(const FoundFile& file, const FileOptions& options) {
  return unless_bad(false, [&] {
    std::optional<TextLocation> location = locate_text(held_open(file, options), options.text);
    if (!location || location->is_compressed()) {
      return false;
    }
    location->may_end_in_character = true;
    return !record_format(*location, options).is_one_value;
  });
}

std::int64_t whole_records_length(const Context& context, const FoundFile& file, const FileOptions& options) {
  if (file.begin >= file.size) {
    return file.size;
  }
  return unless_bad(file.size, [&] {
    std::optional<TextLocation> location = locate_text(held_open(file, options), options.text);
    if (!location || location->is_compressed() || (file.begin == 0 && ends_with_line_end(*location))) {
      return file.size;
    }
    location->may_end_in_character = true;
    const TextFormat format = record_format(*location, options);
    if (format.is_one_value) {
      return file.size;
    }
    const TextEnd end = end_of(*location, format.newline);
    const LastRecords last = last_records(context, *location, format);
    // A CR may be the first half of a CRLF, but the record before it is whole.
    const std::int64_t lines = end.last == '\r' ? end.length : end.after_last_newline;
    const std::int64_t whole = last.open ? last.open->offset : last.end > lines ? last.start : lines;
    return std::max(file.begin, encoded_length(*location, whole));
  });
}

bool continues_last_record(const Context& context, const FoundFile& file, const FileOptions& options) {
  if (file.begin == 0 || file.begin >= file.size) {
    return false;
  }
  return unless_bad(false, [&] {
    const std::optional<TextLocation> location = locate_text(held_open(file, options), options.text);
    if (!location) {
      return true;
    }
    const TextFormat format = record_format(*location, options);
    return format.is_one_value || unless_bad(true, [&] {
             const TextLocation old = location->first_bytes(file.begin);
             const TextEnd end = end_of(old, format.newline);
             if (end.last && end.last != format.newline && !ends_line_at(*location, end.length, format.newline)) {
               return true;
             }
             const std::optional<TextPosition> open = last_records(context, old, format).open;
             return open && has_closed(*location, format, *open);
           });
  });
}

}  // namespace floeline::formats
