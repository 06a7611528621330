#include "exec/exchange/spill_file.h"

#include <filesystem>

#include <fcntl.h>
#include <unistd.h>

namespace floeline::exec {

SpillFile::Extent SpillFile::append(std::string_view bytes) {
  try {
    std::call_once(created_, [&] {
      std::error_code reported_by_open;
      std::filesystem::create_directories(context_.spill_dir, reported_by_open);
      // Avoids the context's random numbers, so that spilling does not change the other file names that a seed gives.
      const std::string path = fmt::format("{}/floeline-{}.spill", context_.spill_dir, SystemRandom().uuid());
      file_.emplace(path, O_RDWR | O_CREAT | O_EXCL);
      ::unlink(path.c_str());
    });
    const Extent extent{.offset = size_.fetch_add(std::ssize(bytes)), .length = std::ssize(bytes)};
    file_->write_at(extent.offset, bytes);
    return extent;
  } catch (const Error& error) {
    throw error.with_hint("{} Or choose another --spill-dir, or raise --memory-limit.", error.hint());
  }
}

void SpillFile::read(Extent extent, char* out) const {
  file_->read_at(extent.offset, {out, static_cast<std::size_t>(extent.length)});
}

}  // namespace floeline::exec
