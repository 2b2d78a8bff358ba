# Sourced by .ci/run: the server that tests/http calls, and what makes its certificates.
missing=
for pair in nginx:nginx-light openssl:openssl; do
  command -v "${pair%:*}" >/dev/null || missing="$missing ${pair#*:}"
done
if [ -n "$missing" ]; then
  apt-get update -qq
  DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends $missing >/dev/null
fi
