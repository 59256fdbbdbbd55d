# shellcheck shell=bash
# The distribution's packages. Sourced from the repository's root.

say() { printf '==> %s\n' "$*" >&2; }

# Announces an installation, or with OOMLESS_NO_INSTALL set stops before it.
announce() {
  if [[ -n ${OOMLESS_NO_INSTALL:-} ]]; then
    say "OOMLESS_NO_INSTALL is set, and this is missing: $*"
    exit 1
  fi
  say "About to install $*"
}

is_installed() { [[ $(dpkg-query -W -f '${db:Status-Status}' "$1" 2>/dev/null) == installed ]]; }

as_root() { if ((EUID == 0)); then "$@"; else sudo "$@"; fi; }

# Once in a run, whichever script asks.
update_package_lists() {
  [[ -n ${OOMLESS_LISTS_UPDATED:-} ]] || as_root apt-get update -qq
  export OOMLESS_LISTS_UPDATED=1
}

need_packages() {
  if ! command -v apt-get >/dev/null; then
    say "There is no apt-get here. Make sure that you have the equivalents of: $*"
    return
  fi
  local package missing=()
  for package in "$@"; do is_installed "$package" || missing+=("$package"); done
  ((${#missing[@]})) || return 0
  announce "with apt-get: ${missing[*]}"
  if [[ " ${missing[*]} " == *" libboost1.81-dev "* ]] && is_installed libboost1.74-dev; then
    say "libboost1.81-dev replaces libboost1.74-dev"
  fi
  update_package_lists
  as_root env DEBIAN_FRONTEND=noninteractive \
    apt-get install -y -qq --no-install-recommends "${missing[@]}" >/dev/null
}

# What the binary is compiled with, and any packages named besides.
need_build_packages() {
  local boost=libboost-dev
  if grep -qsx VERSION_CODENAME=bookworm /etc/os-release; then boost=libboost1.81-dev; fi
  need_packages g++ cmake ninja-build pkg-config "$boost" libcli11-dev libcurl4-openssl-dev \
    libexpected-dev libfmt-dev libre2-dev libsimdjson-dev libssl-dev \
    libyaml-cpp-dev nlohmann-json3-dev prometheus-cpp-dev zlib1g-dev "$@"
}

# What the sanitize and fuzz presets need besides.
# shellcheck disable=SC2034  # It is for the scripts that source this one.
sanitizer_packages=(clang libclang-rt-dev lld libgtest-dev)

# build_preset PRESET "TARGET ..." [ARGUMENTS OF CMAKE'S CONFIGURE STEP]
build_preset() {
  local targets
  read -ra targets <<<"$2"
  cmake --preset "$1" --log-level=WARNING "${@:3}" >/dev/null
  cmake --build --preset "$1" --parallel "$(nproc)" --target "${targets[@]}"
}
