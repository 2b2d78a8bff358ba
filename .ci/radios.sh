# Sourced by .ci/run: the guest with simulated radios that tests/radios boots. It is built once, in the cache folder.
missing=
for pair in mmdebstrap:mmdebstrap mke2fs:e2fsprogs strip:binutils ip:iproute2 ssh:openssh-client; do
  command -v "${pair%:*}" >/dev/null || missing="$missing ${pair#*:}"
done
if [ -n "$missing" ] || ! tests/radios/image.sh --find >/dev/null; then
  apt-get update -qq
  DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends $missing >/dev/null
  tests/radios/image.sh >/dev/null
fi
