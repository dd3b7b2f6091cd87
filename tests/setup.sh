# shellcheck shell=bash
# The set-up that the scripts in tests, deploy and .ci share. Source it from the top of the checkout.

fail() {
  echo "error: $*" >&2
  exit 1
}

has() { command -v "$1" >/dev/null; }

has_header() { has cc && echo "#include <$1>" | cc -E - >/dev/null 2>&1; }

# Kafka 4 needs Java 17.
has_java() {
  local version
  version=$("${JAVA_HOME:+$JAVA_HOME/bin/}java" -version 2>&1) || return
  [[ $version =~ version\ \"([0-9]+) ]] && ((BASH_REMATCH[1] >= 17))
}

# Each argument is a package: its Debian name and, after a colon if that differs, its Fedora name.
# Installs them if it can do so without asking for a password. Otherwise it prints the line that does.
install_packages() {
  (($#)) || return 0
  local install log
  if has apt-get; then
    install="apt-get update && apt-get install -y --no-install-recommends ${*%%:*}"
  elif has dnf; then
    install="dnf install -y ${*##*:}"
  else
    fail "install this system's equivalents of these Debian packages, then run this again: ${*%%:*}"
  fi
  local as_root=(env)
  if ((EUID != 0)); then
    sudo -n true 2>/dev/null ||
      fail "system packages are missing. Install them, then run this again:"$'\n'"  sudo sh -c '$install'"
    as_root=(sudo -n env)
  fi
  echo "Installing system packages: $install" >&2
  log=$("${as_root[@]}" DEBIAN_FRONTEND=noninteractive sh -c "$install" 2>&1 </dev/null) ||
    fail "that failed; mend the cause, then run this again:"$'\n'"$(tail -n 20 <<<"$log")"
}

# Installs the Rust that Cargo.toml asks for, under the home folder, unless the one at hand is new enough.
install_rust() {
  local needed found
  needed=$(sed -n 's/^rust-version = "\(.*\)"/\1/p' Cargo.toml)
  found=$(rustc --version 2>/dev/null | cut -d ' ' -f 2) || true
  if [[ -n $found ]] && printf '%s\n' "$needed" "$found" | sort --version-sort --check=quiet; then
    return
  fi
  echo "Installing Rust $needed with rustup" >&2
  if ! has rustup; then
    curl --proto =https --fail --silent --show-error https://sh.rustup.rs |
      sh -s -- -y --no-modify-path --default-toolchain none >/dev/null ||
      fail "could not install rustup; install Rust $needed or later, then run this again"
  fi
  rustup toolchain install "$needed" --profile minimal --component clippy,rustfmt >&2 ||
    fail "rustup could not install Rust $needed; install that or later, then run this again"
  export RUSTUP_TOOLCHAIN=$needed
  PATH=$(dirname "$(rustup which cargo)"):$PATH
}

# Gets everything that building needs. Arguments are further packages to install.
set_up_build() {
  [[ $(uname -s) == Linux ]] || fail "this needs Linux; run it in a Linux virtual machine or container"
  PATH=$PATH:${CARGO_HOME:-$HOME/.cargo}/bin
  local missing=("$@")
  # librdkafka is compiled from source.
  { has cc && has c++; } || missing+=(g++:gcc-c++)
  has make || missing+=(make)
  has pkg-config || missing+=(pkg-config:pkgconf-pkg-config)
  has_header zlib.h || missing+=(zlib1g-dev:zlib-devel)
  has_header openssl/ssl.h || missing+=(libssl-dev:openssl-devel)
  # For Kerberos, which the packages and every build of the whole workspace have.
  has_header sasl/sasl.h || missing+=(libsasl2-dev:cyrus-sasl-devel)
  has_header gssapi/gssapi_krb5.h || missing+=(libkrb5-dev:krb5-devel)
  has rustup || has curl || missing+=(curl ca-certificates)
  install_packages "${missing[@]}"
  install_rust
}

# The same, and everything that starting a cluster needs.
set_up() {
  local missing=("$@")
  has_java || missing+=(default-jre-headless:java-latest-openjdk-headless)
  [[ -n ${KAFKA_HOME:-} ]] || has mvn || missing+=(maven)
  { has setpriv && has unshare && has nsenter; } || missing+=(util-linux)
  has mount || missing+=(mount:util-linux)
  PATH=$PATH:/usr/sbin has krb5kdc || missing+=(krb5-kdc:krb5-server)
  PATH=$PATH:/usr/sbin has kadmin.local || missing+=(krb5-admin-server:krb5-server)
  has kinit || missing+=(krb5-user:krb5-workstation)
  compgen -G '/usr/lib/*/sasl2/libgssapiv2.so*' >/dev/null || [[ -e /usr/lib64/sasl2/libgssapiv2.so ]] ||
    missing+=(libsasl2-modules-gssapi-mit:cyrus-sasl-gssapi)
  set_up_build "${missing[@]}"
  has_java || fail "Kafka needs Java 17 or later; install one, and set JAVA_HOME to it"
  # For the brokers' IAM validator. Debian's runtime has the compiler already.
  [[ $("${JAVA_HOME:+$JAVA_HOME/bin/}java" --list-modules) == *jdk.compiler* ]] ||
    install_packages default-jdk-headless:java-latest-openjdk-devel
  tests/kafka/fetch >/dev/null
}

# Where cargo puts what it builds.
target_folder() {
  cargo metadata --no-deps --format-version 1 | sed 's/.*"target_directory":"\([^"]*\)".*/\1/'
}
