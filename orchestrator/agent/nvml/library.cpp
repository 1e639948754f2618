#include "orchestrator/agent/nvml/library.hpp"

#include <dlfcn.h>
#include <fmt/format.h>

#include <array>

namespace mndiag::nvml {
namespace {

void* library() {
  static void* const handle = dlopen("libnvidia-ml.so.1", RTLD_NOW | RTLD_LOCAL);
  return handle;
}

// An idle link may save power, and is not down for that.
bool is_asleep(nvmlDevice_t device, unsigned link) {
  nvmlFieldValue_t field{.fieldId = NVML_FI_DEV_NVLINK_GET_STATE, .scopeId = link};
  return MNDIAG_NVML(nvmlDeviceGetFieldValues, device, 1, &field) == NVML_SUCCESS &&
         field_value(field) == std::uint64_t{NVML_NVLINK_STATE_SLEEP};
}

}  // namespace

void* symbol(const char* name) { return library() != nullptr ? dlsym(library(), name) : nullptr; }

const std::string& start() {
  static const std::string error = []() -> std::string {
    if (library() == nullptr) return "no NVIDIA driver: libnvidia-ml.so.1 cannot be loaded";
    const nvmlReturn_t status = MNDIAG_NVML(nvmlInit_v2);
    return status == NVML_SUCCESS ? "" : fmt::format("the NVIDIA driver does not work: {}", describe(status));
  }();
  return error;
}

std::string describe(nvmlReturn_t status) {
  auto* text = reinterpret_cast<decltype(nvmlErrorString)*>(symbol("nvmlErrorString"));
  return fmt::format("{} (NVML error {})", text != nullptr ? text(status) : "unknown",
                     static_cast<int>(status));
}

std::optional<std::uint64_t> ecc_errors(nvmlDevice_t device, nvmlMemoryErrorType_t type) {
  unsigned long long count = 0;
  if (MNDIAG_NVML(nvmlDeviceGetTotalEccErrors, device, type, NVML_VOLATILE_ECC, &count) != NVML_SUCCESS)
    return std::nullopt;
  return count;
}

std::optional<std::vector<unsigned>> active_links(nvmlDevice_t device) {
  std::optional<std::vector<unsigned>> links;
  for (unsigned link = 0; link < NVML_NVLINK_MAX_LINKS; ++link) {
    nvmlEnableState_t state = NVML_FEATURE_DISABLED;
    const nvmlReturn_t status = MNDIAG_NVML(nvmlDeviceGetNvLinkState, device, link, &state);
    if (status == NVML_ERROR_NOT_SUPPORTED || status == NVML_ERROR_INVALID_ARGUMENT) continue;
    if (status != NVML_SUCCESS) return std::nullopt;  // A partial count would look like links going down.
    if (!links) links.emplace();
    if (state == NVML_FEATURE_ENABLED || is_asleep(device, link)) links->push_back(link);
  }
  return links;
}

std::optional<std::uint64_t> field_value(const nvmlFieldValue_t& field) {
  if (field.nvmlReturn != NVML_SUCCESS) return std::nullopt;
  switch (field.valueType) {
    case NVML_VALUE_TYPE_UNSIGNED_INT: return field.value.uiVal;
    case NVML_VALUE_TYPE_UNSIGNED_LONG: return field.value.ulVal;
    case NVML_VALUE_TYPE_UNSIGNED_LONG_LONG: return field.value.ullVal;
    default: return std::nullopt;
  }
}

nvmlReturn_t compute_processes(nvmlDevice_t device, std::vector<GpuProcess>& processes) {
  std::vector<nvmlProcessInfo_t> infos;
  unsigned count = 0;
  nvmlReturn_t status = NVML_ERROR_INSUFFICIENT_SIZE;
  // More may start between the call that counts them and the next.
  for (int attempt = 0; attempt < 4 && status == NVML_ERROR_INSUFFICIENT_SIZE; ++attempt) {
    infos.resize(count + 16);
    count = static_cast<unsigned>(infos.size());
    status = MNDIAG_NVML(nvmlDeviceGetComputeRunningProcesses_v3, device, &count, infos.data());
  }
  for (unsigned i = 0; status == NVML_SUCCESS && i < count; ++i) {
    std::array<char, 1024> name{};
    MNDIAG_NVML(nvmlSystemGetProcessName, infos[i].pid, name.data(), static_cast<unsigned>(name.size() - 1));
    processes.push_back({static_cast<int>(infos[i].pid), name.data(), ""});
  }
  return status;
}

}  // namespace mndiag::nvml
