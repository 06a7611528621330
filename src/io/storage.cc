#include "io/storage.h"

#include "base/error.h"
#include "base/text.h"

namespace floeline::io {

std::string InputFile::read(std::int64_t offset, std::int64_t length) const {
  if (offset < 0 || length < 0 || offset > size() || length > size() - offset) {
    throw Error(ErrorKind::Corrupt, "{} bytes at offset {} lie outside the file's {} bytes", length, offset, size());
  }
  std::string bytes(length, '\0');
  read_at(offset, bytes);
  return bytes;
}

std::string Storage::read(const std::string& location, std::int64_t max_bytes) {
  const auto file = open(location);
  if (file->size() > max_bytes) {
    throw Error(ErrorKind::Corrupt, "{} is {}, past the limit of {} for a file of its kind", location,
                format_bytes(file->size()), format_bytes(max_bytes));
  }
  return file->read(0, file->size());
}

void Storage::list_starting_with(const std::string& prefix, const std::function<void(const ListedFile&)>& visit) {
  list(prefix.substr(0, prefix.rfind('/') + 1), [&](const ListedFile& file) {
    if (file.location.starts_with(prefix)) {
      visit(file);
    }
  });
}

void Storage::write(const std::string& location, std::string_view bytes) {
  const auto file = create(location);
  file->write(bytes);
  file->finish();
}

}  // namespace floeline::io
