# Sourced by .ci/run: the programs with which tests/physical builds its lab of network namespaces.
missing=
for pair in ip:iproute2 nft:nftables ps:procps hostapd:hostapd ssh:openssh-client sshd:openssh-server faketime:faketime; do
  command -v "${pair%:*}" >/dev/null || missing="$missing ${pair#*:}"
done
if [ -n "$missing" ]; then
  apt-get update -qq
  DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends $missing >/dev/null
fi

# Type-checks the agent, the proxy and the mixed stage for Windows and macOS. A standard library fits only its own compiler, so both
# come from conda-forge, in a version that it has for all three systems.
check_other_platforms() {
  if ! command -v micromamba >/dev/null; then
    echo "skipped: type-checking for Windows and macOS needs micromamba" >&2
    return
  fi
  local version=1.96.0 windows=x86_64-pc-windows-msvc macos=aarch64-apple-darwin prefix host ring
  prefix=${XDG_CACHE_HOME:-$HOME/.cache}/downbeat/rust-$version
  host=$(rustc --print host-tuple)
  if [ ! -d "$prefix/lib/rustlib/$macos" ]; then
    micromamba create -y -q -p "$prefix" -c conda-forge --no-deps rust{,-std-{$host,$windows,$macos}}="$version" ||
      { echo "cannot install Rust $version from conda-forge" >&2; return 1; }
  fi
  # ring's build script needs a C compiler for the target. Types do not, so the script is overridden.
  ring=ring_core_$(cargo pkgid ring | sed 's/.*@//; s/\./_/g')_
  RUSTC=$prefix/bin/rustc RUSTFLAGS=-Dwarnings cargo check -q -p downbeat-agent -p downbeat-proxy -p downbeat-mixed \
    --target-dir target/other-platforms --target $windows --target $macos \
    --config "target.$windows.$ring.rustc-link-lib=[]" --config "target.$macos.$ring.rustc-link-lib=[]" &&
    echo "type-checked for $windows and $macos"
}
