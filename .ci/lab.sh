# Sourced by .ci/run: the programs with which tests/physical builds its lab of network namespaces.
missing=
for pair in ip:iproute2 nft:nftables ps:procps hostapd:hostapd ssh:openssh-client sshd:openssh-server faketime:faketime; do
  command -v "${pair%:*}" >/dev/null || missing="$missing ${pair#*:}"
done
if [ -n "$missing" ]; then
  apt-get update -qq
  DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends $missing >/dev/null
fi

# Type-checks the agent and the proxy for Windows and macOS, with the standard libraries from conda-forge.
check_other_platforms() {
  if ! command -v micromamba >/dev/null; then
    echo "skipped: type-checking for Windows and macOS needs micromamba" >&2
    return
  fi
  local version prefix ring target
  version=$(rustc --version | cut -d' ' -f2)
  prefix=${XDG_CACHE_HOME:-$HOME/.cache}/downbeat/rust-std-$version
  # ring's build script needs a C compiler for the target. Types do not, so the script is overridden.
  ring=ring_core_$(cargo pkgid ring | sed 's/.*@//; s/\./_/g')_
  for target in x86_64-pc-windows-msvc aarch64-apple-darwin; do
    [ -d "$prefix/$target/lib/rustlib/$target" ] ||
      micromamba create -y -q -p "$prefix/$target" -c conda-forge --no-deps "rust-std-$target=$version" >/dev/null || return
    cargo check -q -p downbeat-agent -p downbeat-proxy --target "$target" \
      --config "target.$target.rustflags=['--sysroot', '$prefix/$target', '-Dwarnings']" \
      --config "target.$target.$ring.rustc-link-lib=[]" || return
  done
}
