#!/usr/bin/env bash
# Builds target/downbeat-VERSION-HOST.tar.gz, which unpacks over a prefix such as /usr/local or ~/.local.
set -euo pipefail
cd "$(dirname "$0")/.."
cargo build --release --locked
target=${CARGO_TARGET_DIR:-target}
downbeat=$target/release/downbeat
prefix=$(mktemp -d)
trap 'rm -rf "$prefix"' EXIT

mkdir -p "$prefix"/{bin,share/{downbeat,bash-completion/completions,zsh/site-functions,fish/vendor_completions.d}}
cp "$downbeat" "$prefix/bin/"
"$downbeat" completions bash >"$prefix/share/bash-completion/completions/downbeat"
"$downbeat" completions zsh >"$prefix/share/zsh/site-functions/_downbeat"
"$downbeat" completions fish >"$prefix/share/fish/vendor_completions.d/downbeat.fish"
for kind in lab plan; do
  "$downbeat" schema $kind >"$prefix/share/downbeat/$kind.schema.json"
done
git archive HEAD README.md CHANGELOG.md docs editors notebooks scenarios | tar -x -C "$prefix/share/downbeat"

package=$target/$("$downbeat" --version | tr ' ' -)-$(rustc -vV | sed -n 's/^host: //p').tar.gz
tar -czf "$package" -C "$prefix" bin share
echo "$package"
