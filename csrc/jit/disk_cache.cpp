#include "jit/disk_cache.h"

#include <c10/util/hash.h>
#include <unistd.h>

#include <filesystem>
#include <fstream>
#include <sstream>

#include "runtime/settings.h"

namespace npu::jit {
namespace {

namespace fs = std::filesystem;

constexpr size_t kDigestSize = 40;

std::string digest(const std::string& text) {
  return c10::sha1(text).str();
}

// Some drivers abort on a truncated binary, so an entry starts with a digest of its name and body.
std::string checksum(const fs::path& path, const std::string& binary) {
  return digest(path.filename().string() + binary);
}

fs::path entry_path(const std::string& key) {
  return fs::path(settings.cache_dir) / (digest(key) + ".bin");
}

}  // namespace

std::optional<std::string> read_cached(const std::string& key) {
  const fs::path path = entry_path(key);
  std::ostringstream contents;
  contents << std::ifstream(path, std::ios::binary).rdbuf();
  if (contents.view().size() <= kDigestSize) return std::nullopt;
  std::string binary(contents.view().substr(kDigestSize));
  if (!contents.view().starts_with(checksum(path, binary))) return std::nullopt;
  return binary;
}

void write_cached(const std::string& key, const std::string& binary) {
  const fs::path path = entry_path(key);
  std::error_code error;
  // Entries are executable code, so nobody else may add any.
  if (fs::create_directories(path.parent_path(), error)) {
    fs::permissions(path.parent_path(), fs::perms::owner_all, error);
  }
  const fs::path draft = path.string() + "." + std::to_string(getpid());
  if (std::ofstream(draft, std::ios::binary) << checksum(path, binary) << binary << std::flush) {
    fs::rename(draft, path, error);
  }
  fs::remove(draft, error);
}

}  // namespace npu::jit
