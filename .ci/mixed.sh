# Sourced by .ci/run: the unmodified programs that tests/mixed runs on emulated components.
missing=
for pair in ip:iproute2 iperf3:iperf3 ping:iputils-ping setpriv:util-linux; do
  command -v "${pair%:*}" >/dev/null || missing="$missing ${pair#*:}"
done
if [ -n "$missing" ]; then
  apt-get update -qq
  DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends $missing >/dev/null
fi
